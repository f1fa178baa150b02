"""Finishes a run: with its totals committed, it appears in the views."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa

from regua import clock
from regua.errors import IncompleteError
from regua.responses.runs import Run
from regua.results.reliability import reliability
from regua.results.slices import WHOLE, rates
from regua.scores.trials import TRUNCATED
from regua.store.store import Store
from regua.store.tables.runs import RELIABILITY, RESPONSES, RESULTS, SCORES, SLICES, SPEND, TRIALS
from regua.store.transaction import Transaction
from regua.versions.published import case_files

# A sum that left out unknown costs would look like a whole one.
_USAGE = f"""
    SELECT count(*) FILTER (finish_reason = '{TRUNCATED}') AS truncated,
           if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost_usd,
           median(latency_ms) AS latency_ms, max(asked_at) AS asked_at,
           (SELECT if(count(paid_usd) = count(*), coalesce(sum(paid_usd), 0), NULL) FROM spend)
               AS paid_usd,
           (SELECT coalesce(sum(calls), 0)::BIGINT FROM spend) AS calls,
           (SELECT count(*) FROM trials WHERE status IN ('error', 'skipped')) AS unresolved
    FROM responses WHERE error IS NULL"""


def finish_run(store: Store, run: Run) -> dict[str, Any]:
    """Returns its row of `results`."""

    def work(transaction: Transaction) -> None:
        transaction.depends_on(run.suite, RESULTS)
        if not run.files(store, RESULTS):
            _write(store, transaction, run)

    store.update(work)
    return next(run.files(store, RESULTS).rows())


def _write(store: Store, transaction: Transaction, run: Run) -> None:
    files = {table.name: run.files(store, table) for table in (TRIALS, SCORES, RESPONSES, SPEND)}
    if not files["scores"]:
        raise IncompleteError(f"Run {run.run_id} has no scores. Materialize those first.")
    graded, stopped = files["scores"].files[0].keys, files["responses"].files[0].keys["stopped"]
    named = graded["failure_modes"]
    modes = pa.table(
        [pa.array(named.keys(), pa.string()), pa.array(named.values(), pa.string())],
        ["check_name", "mode"],
    )
    cases = case_files(store, run.suite, run.dataset_version, run.split)
    with store.sql(**files, cases=cases, modes=modes) as database:
        sliced = rates(database, run.split)
        whole = next(row for row in sliced if row["dimension"] == WHOLE)
        by_k = reliability(database, whole["origin"], run.trials)
        usage = database.sql(_USAGE).to_arrow_table().to_pylist()[0]
    run.writer(transaction, SLICES).extend(row for row in sliced if row is not whole)
    # Whole-run totals are all that the open side of the store learns of a held-out run.
    transaction.write(RELIABILITY, run.suite, by_k, **run.keys)
    transaction.write(
        RESULTS,
        run.suite,
        [asdict(run) | whole | usage | {"stopped": stopped, "finished_at": clock.now()}],
        **run.keys,
        checks_fingerprint=graded["checks_fingerprint"],
        off_schedule=run.off_schedule,
        was_stopped=stopped is not None,
    )
