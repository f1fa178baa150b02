"""Finds the run that a candidate is measured against, or says why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from regua.decide.rules import GateVerdict, overall, relative_rules
from regua.decide.runs import GateRuns, edits_since
from regua.errors import IncompleteError, ReguaError
from regua.results.finished import Finished, current_runs, find_run, newest, read_finished
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

# An edit of the baseline is questioned for this long. After that, it is what has shipped.
_EDITS_KEPT = timedelta(days=30)
_EDITS_WEIGHED = 10


@dataclass(frozen=True)
class Baseline:
    """A different and current run, graded by today's checks; or else why there is none."""

    run: Finished | None = None
    problem: str | None = None
    """What is wrong and what to do next. With neither this nor a run, the suite names none."""
    renew: str = ""
    """How to get a baseline that has run today's cases."""
    is_fixed: bool = False
    """Whether running the suite again would leave it as it is."""
    has_not_run: bool = False
    is_itself: bool = False
    """Whether the candidate is the baseline, and has no earlier run to be measured against."""


def find_baseline(
    runs: GateRuns, run: Finished | None, day: date | None, branch: Suite | None
) -> Baseline:
    """`run` is what the baseline must differ from. A pull request has none, since its base
    `branch` is what has shipped."""
    suite = runs.suite
    if (name := suite.gate.pin or suite.baseline) is None:
        return Baseline()
    named = branch or suite
    is_fixed = name not in named.candidates
    renew = runs.run_again(None if is_fixed else name, "Run the baseline")
    if is_fixed:
        latest = f"run of {suite.baseline}" if suite.baseline else "run that you accept"
        renew = f"Pin again: set gate.pin, or --baseline, to the run_id of the latest {latest}."
    try:
        base = _named_run(runs, named, name, None if is_fixed else day)
    except IncompleteError as error:
        return Baseline(problem=str(error), has_not_run=True)
    if not is_fixed and (problem := " ".join(_staleness(named, base, branch is not None))):
        return Baseline(problem=f"{problem} {renew}")
    try:
        is_twin = run and not is_fixed and base.candidate_fingerprint == run.candidate_fingerprint
        if is_twin and (earlier := _before_the_edit(runs, base)):
            renew = f"If the edit is accepted, set gate.pin to {base.original_id}."
            base, is_fixed = earlier, True
        elif run and base.original_id == run.original_id:
            problem = (
                f"{run.candidate} is the baseline itself, and no run excuses itself. "
                "Name an earlier run with --baseline."
            )
            return Baseline(problem=problem, is_itself=True)
        return Baseline(runs.graded(base), renew=renew, is_fixed=is_fixed)
    except ReguaError as error:
        return Baseline(problem=f"{error} {renew if runs.may_regrade else runs.run_again()}")


def _named_run(runs: GateRuns, suite: Suite, name: str, day: date | None) -> Finished:
    if day is None:
        return find_run(runs.store, suite, name, runs.split)
    if run := newest(current_runs(runs.store, suite.name, runs.split, day=day, candidate=name)):
        return run
    command = f"regua backfill {suite.name} --from {day} --to {day} --candidate {name}"
    raise IncompleteError(f"The baseline has no run on {day}. Make one with: {command}")


def _staleness(suite: Suite, base: Finished, on_branch: bool) -> Iterator[str]:
    """Its checks do not come into it, since it can be regraded."""
    if not on_branch:
        try:
            yield from edits_since(suite, base)
        except ReguaError as error:
            yield str(error)
        return
    # Where it reads the environment, a CI runner's values say nothing of the scheduler's.
    baseline = suite.candidate(base.candidate)
    is_knowable = "${" not in baseline.model_dump_json(exclude={"api_key", "headers"})
    if is_knowable and suite.fingerprint_of(baseline) != base.candidate_fingerprint:
        yield f"{base.candidate} has been edited on the base branch since it ran."


def _before_the_edit(runs: GateRuns, base: Finished) -> Finished | None:
    """The baseline's run under the last of its earlier settings that held up against those before.

    If any earlier settings would do, a second edit would excuse the first.
    """
    history = _earlier_settings(runs, base)
    accepted = next(iter(history), None)
    for later in history[1:][-_EDITS_WEIGHED:]:
        if accepted and _holds_up(runs, later, accepted):
            accepted = later
    return accepted


def _holds_up(runs: GateRuns, later: Finished, earlier: Finished) -> bool:
    if later.checks_fingerprint != earlier.checks_fingerprint:
        try:
            earlier = runs.graded(earlier)
        except IncompleteError:
            if runs.may_regrade:  # The task itself has changed.
                return True
            raise
        later = runs.graded(later)
    of_later, of_earlier = runs.tallies(later), runs.tallies(earlier)
    # A check that those runs did not have says nothing about them.
    checks = {n: check for n, check in runs.suite.checks.items() if ("check", n) in of_later}
    rules = relative_rules(runs.suite.changed(checks=checks), of_later, of_earlier)
    return not rules or overall(rules) == GateVerdict.PASS


def _earlier_settings(runs: GateRuns, base: Finished) -> list[Finished]:
    """One run for each, oldest first, from the last before the recent edits."""
    suite = runs.suite
    every = runs.store.select(RESULTS, suite.name, split=runs.split, off_schedule=False)
    every = every.where(lambda file: file.keys["day"] <= base.day.isoformat())
    same = [
        f.keys for f in every.files if f.keys["candidate_fingerprint"] == base.candidate_fingerprint
    ]
    # A name that had these settings and is gone is the baseline's former one.
    names = {base.candidate} | {keys["candidate"] for keys in same} - suite.candidates.keys()
    since = base.day - _EDITS_KEPT
    last: dict[str, str] = {}
    for keys in (file.keys for file in every.files if file.keys["candidate"] in names):
        fingerprint = keys["candidate_fingerprint"]
        last[fingerprint] = max(last.get(fingerprint, ""), keys["day"])
    del last[base.candidate_fingerprint]
    began = min(keys["day"] for keys in same if keys["candidate"] in names)
    if max([began, *last.values()]) < since.isoformat():
        return []
    files = every.where(
        lambda file: (
            file.keys["candidate"] in names
            and last.get(file.keys["candidate_fingerprint"]) == file.keys["day"]
        )
    )
    by_settings = {
        run.candidate_fingerprint: run
        for run in sorted(read_finished(files), key=lambda run: (not run.unresolved, run.run_id))
    }
    history = sorted(by_settings.values(), key=lambda run: (run.day, run.run_id))
    return history[max(sum(run.day < since for run in history) - 1, 0) :]
