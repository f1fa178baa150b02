"""Each day's candidates against that day's baseline: the comparisons view, and the gate."""

from datetime import date

from regua.analysis.compare import compare_runs
from regua.analysis.gate.decide import Decision, decide, require_rules, undecided
from regua.common.errors import ReguaError
from regua.common.progress import Progress
from regua.evaluation.results.finished import RunResult, current_runs, read_results
from regua.store.store import Store
from regua.store.tables.decisions import COMPARISONS
from regua.store.tables.runs import RESULTS
from regua.store.transaction import Transaction
from regua.suite.model import Suite


def refresh_comparisons(store: Store, suite: Suite, day: date, *, only_clear: bool = False) -> None:
    """The whole day is redone, because each candidate's p-value is corrected for the others."""

    def work(transaction: Transaction) -> None:
        transaction.depends_on(suite.name, RESULTS, COMPARISONS)
        transaction.supersede(store.select(COMPARISONS, suite.name, day=day))
        if only_clear:
            return
        runs = {
            run.candidate: run for run in read_results(current_runs(store, suite.name, day=day))
        }
        if base := runs.pop(suite.baseline or "", None):
            others = [run for run in runs.values() if run.is_like(base)]
            if others:
                rows = [COMPARISONS.own(one.row()) for one in compare_runs(store, base, others)]
                transaction.write(COMPARISONS, suite.name, rows, day=day)

    store.update(work)


def gate_of_day(
    store: Store, suite: Suite, run: RunResult, is_past: bool, regrading: Progress | None = None
) -> Decision | None:
    """What `regua gate` says of a run or, of a past day's, would have said on that day.

    None where there is nothing to decide: the suite has no gate, or the run is just the baseline's.
    """
    if not suite.has_gate:
        return None
    try:
        require_rules(suite)
        day = run.day if is_past else None
        decision = decide(store, suite, run, day=day, regrading=regrading, with_cases=False)
    except ReguaError as error:
        return undecided(suite, run.candidate, str(error), run)
    return None if decision.is_moot else decision
