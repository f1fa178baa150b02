"""An older run's answers, graded by today's checks so that it can be compared with a new run."""

from dataclasses import replace

from regua.common.errors import IncompleteError
from regua.common.guard import Guard
from regua.common.progress import Progress
from regua.evaluation.results.finish import finish_run
from regua.evaluation.results.finished import RunResult, newest, run_by_id
from regua.evaluation.runs import read_runs
from regua.evaluation.scores.grade import copy_responses, grade_run
from regua.store.store import Store
from regua.store.tables.runs import RESULTS, RUNS, SCORES
from regua.suite.model import Suite


def regraded(store: Store, suite: Suite, run: RunResult, progress: Progress | None) -> RunResult:
    """The run itself, or a copy of it that only the `history` views show. No candidate is asked.

    With no `progress` it only looks for the copy, and writes nothing.
    """
    if run.checks_fingerprint == (checks := suite.checks_fingerprint()):
        return run
    # The copy's id sorts beside the original's, and says what it is a copy of.
    original = run.original_id
    copy_id = f"{original}+{checks[:8]}"
    for run_id in (original, copy_id):
        found = store.select(RESULTS, suite.name, run_id=run_id, checks_fingerprint=checks)
        if known := newest(found):
            return known
    record = store.select(RUNS, suite.name, run_id=original)
    if not _is_same_task(suite, run, record.files[0].keys.get("setting")):
        raise IncompleteError(
            f"Run {original} had another environment, user or limits, so it was another task. "
            "Name a run that was made since."
        )
    if progress is None:
        raise IncompleteError(f"Run {original} has not been graded by today's checks.")
    [answered] = read_runs(record)
    copy = replace(answered, run_id=copy_id, off_schedule=True, launch_id=copy_id)
    with store.lock(f"regrading-{suite.name}"):
        if not copy.files(store, RUNS):
            copy_responses(store, suite, answered, copy)
        if not copy.files(store, SCORES):
            grade_run(store, suite, copy, copy_id, Guard(), progress)
        return run_by_id(store, finish_run(store, suite, copy)["run_id"])


def _is_same_task(suite: Suite, run: RunResult, setting: str | None) -> bool:
    """An agent's answers in one environment say nothing about another, whoever grades them."""
    if setting is not None:
        return setting == suite.setting_fingerprint()
    # Store format 1 began without that key, but its checks' fingerprint covers the setting.
    return not suite.has_episodes or run.checks_fingerprint == suite.checks_fingerprint(revision=1)
