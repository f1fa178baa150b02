"""Each candidate as it stood on a day: its run, and that run against the suite's baseline."""

from dataclasses import dataclass

from regua.analysis.compare import compare_runs
from regua.analysis.difference import pair
from regua.analysis.experiments import entries
from regua.analysis.gap import gap_of
from regua.analysis.gate.decide import Decision
from regua.common.figures import Change
from regua.evaluation.results.finished import RunResult, current_runs, newest
from regua.evaluation.results.tallies import ALL, read_tallies
from regua.review.tables import Row
from regua.store.memo import remembered
from regua.store.store import Store
from regua.store.tables.decisions import COMPARISONS
from regua.store.tables.runs import TRIALS
from regua.suite.model import Suite


@dataclass(frozen=True)
class Standing:
    """One candidate's latest run, with its comparison to the baseline and its gate."""

    run: RunResult
    model: str | None
    result: Row
    against_baseline: Row | None
    gate: Decision | None
    problems: list[tuple[int, str, str]]
    weakest: list[Row]
    """Of its metrics' classes and fields."""
    confusions: list[Row]
    has_older_checks: bool
    heldout_doubt: str | None
    """What the held-out split has said against it, which a dev gate does not see."""
    cases_by_status: dict[tuple[str, str], int]
    """By origin and status. It is empty where a case has one trial."""

    @property
    def change(self) -> Change | None:
        return Change.of(self.against_baseline) if self.against_baseline else None


def newest_of(runs: list[RunResult]) -> RunResult:
    """The others are marked where they differ from it."""
    return max(runs, key=lambda run: (run.day, run.run_id))


def against_baseline(store: Store, suite: Suite, runs: list[RunResult]) -> dict[str, Row]:
    """Rows as the comparisons view has them, by run. The stored ones are used only if they are of
    just these runs: the baseline may have been changed since, or a run may be an earlier day's."""
    base = next((run for run in runs if run.candidate == suite.baseline), None)
    others = [
        r for r in runs if base and r != base and r.checks_fingerprint == base.checks_fingerprint
    ]
    if not (base and others):
        return {}
    stored = [*store.select(COMPARISONS, suite.name, day=base.day).rows()]
    wanted = {(base.run_id, run.run_id) for run in others}
    if {(row["base_run_id"], row["run_id"]) for row in stored} == wanted:
        return {row["run_id"]: row for row in stored}

    def read() -> dict[str, Row]:
        of_base = read_tallies(store, base)[ALL]
        related = [run for run in others if pair(of_base, read_tallies(store, run)[ALL])]
        return {one.run.run_id: one.row() for one in compare_runs(store, base, related)}

    return remembered(("against", suite.name, base.day), [], sorted(wanted), read)


def heldout_doubt(store: Store, suite: Suite, run: RunResult) -> str | None:
    """From totals, which are open to all."""
    for entry in entries(store, suite.name):
        if entry["candidate_fingerprint"] == run.candidate_fingerprint:
            if entry["verdict"] == "worse":
                return f"it did worse than {entry['baseline']} on the held-out cases"
            if entry["status"] == "killed":
                return f"its experiment, {entry['experiment']}, was killed"
    own = current_runs(
        store, suite.name, "heldout", candidate_fingerprint=run.candidate_fingerprint
    )
    gap = gap_of(store, held) if (held := newest(own)) else None
    return "it does clearly worse on the held-out cases" if gap and gap.ci_low > 0 else None


def cases_by_status(store: Store, run: RunResult) -> dict[tuple[str, str], int]:
    if run.trials == 1:
        return {}
    with store.sql(trials=store.select(TRIALS, run.suite, run_id=run.run_id)) as database:
        query = "SELECT origin, status, count(DISTINCT case_id) FROM trials GROUP BY ALL"
        return {row[:2]: row[2] for row in database.sql(query).fetchall()}
