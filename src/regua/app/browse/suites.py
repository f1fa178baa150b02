"""What the list of suites shows of each."""

from dataclasses import dataclass
from datetime import datetime

from regua.analysis.gate.decide import Decision
from regua.analysis.production import last_day, read_history
from regua.app.browse.decisions import Deciding
from regua.app.browse.standings import newest_of
from regua.evaluation.results.finished import RunResult, current_runs
from regua.review.tables import runs_as_of
from regua.store.store import Store
from regua.suite.model import Suite


@dataclass(frozen=True)
class SuiteSummary:
    suite: Suite
    best: RunResult | None = None
    """Among the runs on the newest run's cases and checks, the one that surely passes most."""
    gates: list[Decision] | None = None
    """None while they are still being worked out."""
    last_run: datetime | None = None
    has_shifted: bool = False


def summarize_suites(store: Store, suites: list[Suite], patience: float) -> list[SuiteSummary]:
    begun = [
        (suite, runs, Deciding(store, suite, runs, max(run.day for run in runs)) if runs else None)
        for suite in suites
        for runs in [runs_as_of(store, suite)]
    ]
    return [_summary(store, *one, patience) for one in begun]


def _summary(
    store: Store, suite: Suite, runs: list[RunResult], deciding: Deciding | None, patience: float
) -> SuiteSummary:
    day = last_day(store, suite.name) if suite.monitor else None
    history = read_history(store, suite.name, day) if day else None
    has_shifted = bool(history and history.shifts)
    if deciding is None:
        return SuiteSummary(suite, has_shifted=has_shifted)
    current = [run for run in runs if run.candidate in suite.candidates] or runs
    newest, decided = newest_of(current), deciding.result(patience)
    ids = {run.run_id for run in runs}
    own = current_runs(store, suite.name).where(lambda file: file.keys["run_id"] in ids)
    return SuiteSummary(
        suite,
        max((run for run in current if run.is_like(newest)), key=lambda run: run.pass_rate),
        [gate for gate in decided.gates if gate] if decided else None,
        max(row["finished_at"] for row in own.rows(["finished_at"])),
        has_shifted,
    )
