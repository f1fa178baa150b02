"""Finished runs: finding one by name, and reading its verdicts case by case."""

import re
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from typing import Any

from regua.common.errors import IncompleteError, InputError, suggest
from regua.common.figures import AtLeast, Rate
from regua.evaluation.names import names_of
from regua.stats.rates import Interval
from regua.store.current import current_results
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite


@dataclass(frozen=True)
class RunResult:
    """A finished run and its totals: one row of `results`."""

    run_id: str
    suite: str
    day: date
    dataset_version: str
    split: str
    candidate: str
    candidate_fingerprint: str
    checks_fingerprint: str
    attempt: int
    origin: str
    n_cases: int
    n_trials: int
    pass_rate: float
    pass_rate_max: float
    ci_low: float
    ci_high: float
    unresolved: int
    cost_usd: float | None
    latency_ms: float | None
    asked_at: datetime | None
    backfilled: bool
    stopped: str | None
    has_repeats: bool | None = None
    traffic_rows: int | None = None
    traffic_share: float | None = None
    traffic_filtered: list[str] | None = field(default=None, compare=False)

    @property
    def trials(self) -> int:
        return self.n_trials // self.n_cases

    @property
    def original_id(self) -> str:
        """Its own id, unless it is a regraded copy of another run."""
        return self.run_id.partition("+")[0]

    def is_like(self, other: "RunResult") -> bool:
        """Whether the two rates are of the same cases, by the same checks."""
        own = (self.dataset_version, self.checks_fingerprint)
        return own == (other.dataset_version, other.checks_fingerprint)

    @property
    def rate(self) -> Rate:
        return Rate.of(vars(self))

    @property
    def cost(self) -> AtLeast:
        return AtLeast.cost(vars(self))

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_low, self.ci_high)


def read_results(files: Selection) -> list[RunResult]:
    """Oldest first."""
    rows = files.rows([own.name for own in fields(RunResult)])
    return sorted((RunResult(**row) for row in rows), key=lambda run: (run.day, run.run_id))


def current_runs(store: Store, suite: str, split: str = "dev", **keys: Any) -> Selection:
    """The runs that the views show, as if those with these keys were all that there is."""
    return current_results(store.select(RESULTS, suite, split=split, **keys))


def newest(files: Selection) -> RunResult | None:
    last = max(((file.keys["day"], file.keys["run_id"]) for file in files.files), default=None)
    found = read_results(files.where(lambda f: (f.keys["day"], f.keys["run_id"]) == last))
    return found[0] if found else None


def run_by_id(store: Store, run_id: str) -> RunResult:
    [run] = read_results(store.select(RESULTS, run_id=run_id))
    return run


def find_run(store: Store, suite: Suite, name: str, split: str = "dev") -> RunResult:
    """`name` is a candidate (its latest run), CANDIDATE~1, CANDIDATE@DAY, CANDIDATE@VERSION or a
    run id."""
    if earlier := re.fullmatch(r"(.+)~([0-9]{1,4})", name):
        return _before_edits(
            store, suite, find_run(store, suite, earlier[1], split), int(earlier[2])
        )
    every = store.select(RESULTS, suite.name)
    known = {*suite.candidates, *(file.keys["candidate"] for file in every.files)}
    if run := newest(every.where(lambda file: file.keys["run_id"] == name)):
        if run.split != split:
            advice = "Leave out" if run.split == "dev" else "Add"
            raise InputError(f"{name} is a {run.split} run. {advice} --heldout.")
        return run
    candidate, _, when = (name, "", "") if name in known else name.rpartition("@")
    if candidate not in known:
        advice = suggest(candidate or name, known)
        raise InputError(f'{suite.name} has no candidate or run "{candidate or name}". {advice}')
    files = current_runs(store, suite.name, split, candidate=candidate)
    if when.startswith("ds_"):
        files = store.select(RESULTS, suite.name, split=split, candidate=candidate)
        files = files.where(lambda file: file.keys["dataset_version"].startswith(when))
    elif when:
        files = files.where(lambda file: file.keys["day"] == when)
    if run := newest(files):
        return run
    command = f"regua run {suite.name} --candidate {candidate}{' --heldout' * (split != 'dev')}"
    advice = "The results view lists its runs." if when else f"Make one with: {command}"
    raise IncompleteError(f"{name} has no finished {split} run. {advice}")


def runs_by_settings(store: Store, suite: Suite, run: RunResult) -> list[str]:
    """This run's id, and then that of the last full run under each of the candidate's earlier
    settings, latest first."""
    full: dict[str, Any] = {"off_schedule": False, "was_stopped": False}
    names = names_of(store, suite, run.candidate, run.candidate_fingerprint)
    every = store.select(RESULTS, run.suite, split=run.split, **full).files
    files = [file for file in every if file.keys["candidate"] in names]
    last = {run.candidate_fingerprint: run.run_id}
    for file in sorted(files, key=lambda f: (f.keys["day"], f.keys["run_id"]), reverse=True):
        if (file.keys["day"], file.keys["run_id"]) < (run.day.isoformat(), run.run_id):
            last.setdefault(file.keys["candidate_fingerprint"], file.keys["run_id"])
    return list(last.values())


def _before_edits(store: Store, suite: Suite, run: RunResult, edits: int) -> RunResult:
    if edits < len(ids := runs_by_settings(store, suite, run)):
        return run_by_id(store, ids[edits])
    known = f"It goes back to ~{len(ids) - 1}" if ids[1:] else "Edit it and run it again"
    raise IncompleteError(
        f"{run.candidate}~{edits} names no run: {run.candidate} has had no full {run.split} run "
        f"under such earlier settings, and a try is not one. {known}."
    )
