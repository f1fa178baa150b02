"""Gates a changed candidate from a CI runner that may only read the team's store."""

from contextlib import closing
from dataclasses import replace

from regua import clock
from regua.decide.gate import Decision, decide, find_baseline, require_rules, undecided
from regua.decide.rules import GateVerdict, Rule
from regua.decide.trust import distrust
from regua.errors import IncompleteError, InputError
from regua.progress import Progress
from regua.responses.answers import ANSWERING
from regua.responses.preflight import preflight
from regua.responses.runs import Launch, read_runs
from regua.results.finish import finish_run
from regua.results.finished import Finished, current_runs, newest, run_by_id
from regua.scores.grade import grade_run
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
    try:
        base = find_baseline(team, main, "dev")
    except IncompleteError as error:
        return undecided(suite, name, str(error))
    if base and not main.gate.pin and _is_outdated(main, base):
        reason = f"{base.candidate} has been edited on the base branch since it ran. Run it there."
        return undecided(suite, name, reason)

    same = {"candidate_fingerprint": suite.fingerprint_of(candidate), "dataset_version": version}
    stored = newest(current_runs(team, suite.name, candidate=name, **same))
    is_unchanged = stored and stored.trials == suite.trials and candidate.is_versioned
    _copy_version(team, scratch, suite.name, version)
    # What a judge has already said of the same text is not paid for again.
    replies = team.select(ANSWERS, suite.name, heldout=False)
    scratch.copy_in(replies.where(lambda file: file.keys["purpose"] != ANSWERING))
    own_base = base and _brought(team, scratch, suite, base)
    if stored and is_unchanged:
        run = own_base if own_base and stored == base else _brought(team, scratch, suite, stored)
    else:
        run = _ask(scratch, suite, name, version, progress)
    decision = decide(scratch, suite, run, own_base, distrust(team, suite, scratch))
    if run == own_base:
        unchanged = Rule("margin", GateVerdict.PASS, f"{name} is the baseline, and is unchanged.")
        others = [rule for rule in decision.rules if rule.name != "margin"]
        return replace(decision, rules=[unchanged, *others])
    return decision


def _is_outdated(main: Suite, base: Finished) -> bool:
    """Where it reads the environment, this runner's values say nothing of the scheduler's."""
    baseline = main.candidate(base.candidate)
    is_knowable = "${" not in baseline.model_dump_json(exclude={"api_key", "headers"})
    return is_knowable and main.fingerprint_of(baseline) != base.candidate_fingerprint


def _copy_version(team: Store, scratch: Store, suite: str, version: str) -> None:
    tables = (DATASETS, DATASET_VERSIONS, CASES)
    scratch.copy_in(
        *(team.select(t, suite, heldout=False, dataset_version=version) for t in tables)
    )


def _brought(team: Store, scratch: Store, suite: Suite, run: Finished) -> Finished:
    """The team's run in the scratch store, graded by the base branch's checks."""
    _copy_version(team, scratch, suite.name, run.dataset_version)
    tables = (RUNS, RESPONSES, TRIALS, SCORES, RESULTS, RELIABILITY)
    scratch.copy_in(*(team.select(table, suite.name, run_id=run.run_id) for table in tables))
    if run.checks_fingerprint == suite.checks_fingerprint():
        return run
    [answered] = read_runs(scratch.select(RUNS, suite.name, run_id=run.run_id))
    regraded = grade_run(scratch, suite, answered, "regrade", lambda _: None, Progress()).run
    return run_by_id(scratch, finish_run(scratch, regraded)["run_id"])


def _ask(scratch: Store, suite: Suite, name: str, version: str, progress: Progress) -> Finished:
    from regua.pipelines.launcher import Launcher

    day = max(day for day, its in days_versions(scratch, suite.name).items() if its == version)
    launch = Launch("", clock.now(), dataset_version=version, off_schedule=True)
    with closing(Launcher(scratch, suite, progress)) as launcher:
        return run_by_id(scratch, launcher.evaluate(day, name, launch)["run_id"])
