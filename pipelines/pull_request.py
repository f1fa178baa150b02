"""Gates a changed candidate from a CI runner that may only read the team's store."""

from contextlib import closing, suppress
from dataclasses import replace
from datetime import date

from regua import clock
from regua.decide.attempts import runs_of_that_day
from regua.decide.baselines import find_baseline
from regua.decide.gate import BaseBranch, Decision, decide, require_rules, undecided
from regua.decide.runs import GateRuns
from regua.errors import IncompleteError, InputError
from regua.progress import Progress
from regua.responses.answers import ANSWERING
from regua.responses.preflight import preflight
from regua.responses.runs import Launch
from regua.results.finished import Finished, current_runs, find_run, read_finished, run_by_id
from regua.results.regrade import regraded
from regua.store.store import Store
from regua.store.tables.datasets import CASES, DATASET_VERSIONS, DATASETS
from regua.store.tables.runs import ANSWERS, RELIABILITY, RESPONSES, RESULTS, RUNS, SCORES, TRIALS
from regua.suite.model import Suite
from regua.versions.published import days_versions, resolve_version


def gate_change(
    team: Store, scratch: Store, main: Suite, changed: Suite, name: str, progress: Progress
) -> Decision:
    """The candidate is the change's, and all else is `main`'s. Only `scratch` is written."""
    require_rules(main)
    if team.is_empty:
        raise InputError(f"There is no store at {team.location}. Set REGUA_STORE to the team's.")
    candidate = changed.candidate(name)
    suite = main.changed(candidates={name: candidate}, notify=None)
    for note in preflight(suite, [name]):
        progress.note(note)
    if (changed.checks_fingerprint(), changed.gate) != (main.checks_fingerprint(), main.gate):
        progress.note(
            "This change edits the checks, the environment or the gate. Those of the base are used."
        )
    version = resolve_version(team, suite.name)
    day = max(days_versions(team, suite.name))
    _copy_version(team, scratch, suite.name, version)
    # What a judge has already said of the same text is not paid for again.
    replies = team.select(ANSWERS, suite.name, heldout=False)
    scratch.copy_in(replies.where(lambda file: file.keys["purpose"] != ANSWERING))
    if named := main.gate.pin or main.baseline:
        with suppress(IncompleteError):
            _copy_runs(team, scratch, suite, find_run(team, main, named))

    same = {"candidate_fingerprint": suite.fingerprint_of(candidate)}
    # Asking would be money thrown away if a margin has no baseline, or if the base branch's own
    # edit is all that there is to test.
    baseline = find_baseline(GateRuns(scratch, suite, "dev", progress), None, None, main)
    if baseline.problem and (
        main.gate.margin is not None
        or (not baseline.has_not_run and _is_the_baseline(main, suite, name))
    ):
        return undecided(suite, name, baseline.problem)
    known = read_finished(current_runs(team, suite.name, **same))
    if known:
        _copy_runs(team, scratch, suite, known[-1])
    usable = [
        run
        for run in known
        if (run.dataset_version, run.trials) == (version, suite.trials) and candidate.is_versioned
    ]
    if usable:
        stored = max(
            usable, key=lambda r: (r.day, r.candidate == named, not r.unresolved, r.run_id)
        )
        _copy_runs(team, scratch, suite, stored)
        suite = suite.changed(candidates={stored.candidate: candidate})
        run = regraded(scratch, suite, stored, progress)
    else:
        run = _ask(scratch, suite, name, day, version, progress)
    decision = decide(scratch, suite, run, regrading=progress, branch=BaseBranch(main, team))
    return replace(decision, candidate=name)


def _is_the_baseline(main: Suite, suite: Suite, name: str) -> bool:
    if main.gate.pin or not main.baseline:
        return False
    return main.candidate(main.baseline).fingerprint() == suite.candidate(name).fingerprint()


def _copy_version(team: Store, scratch: Store, suite: str, version: str) -> None:
    tables = (DATASETS, DATASET_VERSIONS, CASES)
    scratch.copy_in(
        *(team.select(t, suite, heldout=False, dataset_version=version) for t in tables)
    )


def _copy_runs(team: Store, scratch: Store, suite: Suite, run: Finished) -> None:
    """The team's run, and the other attempts of its day."""
    for one in (run, *read_finished(runs_of_that_day(team, run))):
        _copy_version(team, scratch, suite.name, one.dataset_version)
        tables = (RUNS, RESPONSES, TRIALS, SCORES, RESULTS, RELIABILITY)
        for run_id in {one.run_id, one.original_id}:
            scratch.copy_in(*(team.select(table, suite.name, run_id=run_id) for table in tables))


def _ask(
    scratch: Store, suite: Suite, name: str, day: date, version: str, progress: Progress
) -> Finished:
    from regua.pipelines.launcher import Launcher

    launch = Launch("", clock.now(), dataset_version=version, off_schedule=True)
    with closing(Launcher(scratch, suite, progress)) as launcher:
        return run_by_id(scratch, launcher.evaluate(day, name, launch)["run_id"])
