"""The ledger of experiments: register one, measure it on the held-out cases, and close it."""

from pathlib import Path

from regua.analysis.compare import compare_runs
from regua.analysis.experiments import (
    Entry,
    amend,
    close,
    entries,
    find_entry,
    killed_before,
    record_measurement,
    register,
    require_measurable,
)
from regua.analysis.live import with_live_result
from regua.app.heldout import require_allowance
from regua.app.run import run_suite
from regua.common import clock
from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.evaluation.request import RunRequest
from regua.evaluation.results.finished import run_by_id
from regua.store.store import Store
from regua.suite.model import Suite

__all__ = ["add", "attach_live_result", "close", "entries", "find_entry", "measure"]


def add(
    store: Store,
    suite: Suite,
    name: str,
    hypothesis: str,
    candidate: str,
    baseline: str | None,
    progress: Progress,
) -> Entry:
    if not (baseline := baseline or suite.baseline):
        raise InputError(f"{suite.name} has no baseline. Name one with --baseline.")
    for line in killed_before(store, suite, candidate):
        progress.note(line)
    return register(store, suite, name, hypothesis, baseline, candidate)


def measure(store: Store, suite: Suite, name: str, reason: str | None, progress: Progress) -> Entry:
    """Runs both arms on the held-out cases, which counts as one look."""
    entry = find_entry(store, suite.name, name)
    require_measurable(suite, entry)
    require_allowance(store, suite, reason)
    arms, today = [entry["baseline"], entry["candidate"]], clock.today()
    why = f"experiment {name}: {reason}" if reason else f"experiment {name}"
    request = RunRequest(today, today, arms, heldout=True, reason=why)
    report = run_suite(store, suite, request, progress).raise_errors()
    runs = {row["candidate"]: run_by_id(store, row["run_id"]) for row in report.results}
    [comparison] = compare_runs(store, runs[arms[0]], [runs[arms[1]]])
    return record_measurement(store, name, comparison)


def attach_live_result(store: Store, suite: Suite, name: str, file: Path) -> Entry:
    return amend(store, suite.name, name, lambda entry: with_live_result(entry, file))
