"""Measures a registered experiment on the held-out cases."""

from regua import clock
from regua.decide.compare import compare_runs
from regua.decide.experiments import Entry, find_entry, record_measurement, require_measurable
from regua.pipelines.order import Order, Receipt, execute
from regua.progress import Progress
from regua.results.finished import run_by_id
from regua.store.store import Store
from regua.suite.model import Suite
from regua.versions.looks import require_allowance


def measure(store: Store, suite: Suite, name: str, reason: str | None, progress: Progress) -> Entry:
    entry = find_entry(store, suite.name, name)
    require_measurable(suite, entry)
    require_allowance(store, suite, reason)
    arms, today, receipt = (
        [entry["baseline"], entry["candidate"]],
        clock.today(),
        Receipt(suite.name),
    )
    why = f"experiment {name}: {reason}" if reason else f"experiment {name}"
    execute(store, suite, Order(today, today, arms, heldout=True, reason=why), receipt, progress)
    for error in receipt.errors:
        raise error
    runs = {row["candidate"]: run_by_id(store, row["run_id"]) for row in receipt.results}
    [comparison] = compare_runs(store, runs[arms[0]], [runs[arms[1]]])
    return record_measurement(store, name, comparison)
