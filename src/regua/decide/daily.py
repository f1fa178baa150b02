"""Each day's candidates against that day's baseline: the comparisons view, and the gate."""

from datetime import date

from regua.decide.compare import compare_runs
from regua.decide.gate import Decision, decide, find_baseline, stale, undecided
from regua.decide.trust import distrust
from regua.errors import ReguaError
from regua.results.finished import Finished, current_runs, newest, read_finished
from regua.store.store import Store
from regua.store.tables.decisions import COMPARISONS
from regua.store.tables.runs import RESULTS
from regua.store.transaction import Transaction
from regua.suite.model import Suite


def refresh_comparisons(store: Store, suite: Suite, day: date) -> None:
    """The whole day is redone, because each candidate's p-value is corrected for the others."""

    def work(transaction: Transaction) -> None:
        transaction.depends_on(suite.name, RESULTS, COMPARISONS)
        transaction.supersede(store.select(COMPARISONS, suite.name, day=day))
        runs = {
            run.candidate: run for run in read_finished(current_runs(store, suite.name, day=day))
        }
        if base := runs.pop(suite.baseline or "", None):
            alike = (base.dataset_version, base.checks_fingerprint)
            others = [
                r for r in runs.values() if (r.dataset_version, r.checks_fingerprint) == alike
            ]
            if others:
                rows = [comparison.row() for comparison in compare_runs(store, base, others)]
                transaction.write(COMPARISONS, suite.name, rows, day=day)

    store.update(work)


def gate_of_day(store: Store, suite: Suite, run: Finished) -> Decision | None:
    """None where the gate has nothing to say: the suite has none, or only a margin to itself."""
    gate = suite.gate
    is_baseline = run.candidate == suite.baseline and not gate.pin
    if not suite.changed(gate=gate.changed(margin=None) if is_baseline else gate).has_gate:
        return None
    try:
        if gate.pin:
            base = find_baseline(store, suite, "dev")
        else:
            base = newest(current_runs(store, suite.name, day=run.day, candidate=suite.baseline))
        problems = [*stale(suite, run), *(stale(suite, base) if base and not gate.pin else ())]
    except ReguaError as error:
        return undecided(suite, run.candidate, str(error), run)
    if base is None and gate.margin is not None:
        problems.append(f"The baseline has no run on {run.day}.")
    if problems:
        return undecided(suite, run.candidate, " ".join(problems), run)
    return decide(store, suite, run, base, distrust(store, suite))
