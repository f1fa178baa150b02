"""Finishes a run: with its totals committed, it appears in the views."""

from dataclasses import asdict
from typing import Any

from regua.common import clock
from regua.common.errors import IncompleteError
from regua.common.replies import TRUNCATED
from regua.evaluation.metrics.numbers import Numbers, run_metrics
from regua.evaluation.results.corrected import correction, latest_calibration
from regua.evaluation.results.reliability import reliability
from regua.evaluation.results.slices import WHOLE, failure_modes, open_scores, rates
from regua.evaluation.results.traffic import weights_used
from regua.evaluation.runs import Run
from regua.ingest.versions.published import case_files
from regua.store.store import Store
from regua.store.tables.metrics import CONFUSIONS, MEASUREMENTS, METRICS
from regua.store.tables.runs import RELIABILITY, RESPONSES, RESULTS, SCORES, SLICES, SPEND, TRIALS
from regua.store.transaction import Transaction
from regua.suite.blocks import Bar
from regua.suite.model import Suite

# A sum that left out unknown costs would look like a whole one.
_USAGE = f"""
    SELECT count(*) FILTER (finish_reason = '{TRUNCATED}') AS truncated,
           if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost_usd,
           median(latency_ms) AS latency_ms, max(asked_at) AS asked_at,
           (SELECT if(count(paid_usd) = count(*), coalesce(sum(paid_usd), 0), NULL) FROM spend)
               AS paid_usd,
           (SELECT coalesce(sum(calls), 0)::BIGINT FROM spend) AS calls,
           (SELECT count(*) FROM trials WHERE status IN ('error', 'skipped')) AS unresolved,
           (SELECT coalesce(max(traffic) > 1, false) FROM trials) AS has_repeats
    FROM responses WHERE error IS NULL"""


def finish_run(store: Store, suite: Suite, run: Run) -> dict[str, Any]:
    """Returns its row of `results`."""

    def work(transaction: Transaction) -> None:
        transaction.depends_on(run.suite, RESULTS)
        if not run.files(store, RESULTS):
            _write(store, transaction, run, suite.calibration)

    store.update(work)
    return next(run.files(store, RESULTS).rows())


def _write(store: Store, transaction: Transaction, run: Run, bar: Bar) -> None:
    if not (scores := run.files(store, SCORES)):
        raise IncompleteError(f"Run {run.run_id} has no scores. Materialize those first.")
    graded, stopped = scores.files[0].keys, run.files(store, RESPONSES).files[0].keys["stopped"]
    others = {table.name: run.files(store, table) for table in (RESPONSES, SPEND)}
    others["cases"] = case_files(store, run.suite, run.dataset_version, run.split)
    traffic = run.files(store, TRIALS).files[0].keys.get("weights") or {}
    others["weights"] = weights_used(store, run.suite, run.run_id)
    with open_scores(store, run.suite, run.run_id, **others) as database:
        sliced = rates(database)
        whole = next(row for row in sliced if row["dimension"] == WHOLE)
        by_k = reliability(database, whole["origin"], run.trials)
        # At k = 1 both are the pass rate, which must not be given two intervals.
        ends = ((name, end) for name in ("pass_at_k", "pass_all_k") for end in ("low", "high"))
        by_k[0] |= {f"{name}_{end}": whole[f"ci_{end}"] for name, end in ends}
        usage = database.sql(_USAGE).to_arrow_table().to_pylist()[0]
        headline = "SELECT case_id, family_id FROM trials WHERE origin = $1"
        if run.files(store, MEASUREMENTS):
            families = dict(database.execute(headline, [whole["origin"]]).fetchall())
            _write_metrics(transaction, run, run_metrics(store, run.suite, run.run_id, families))
    if whole["traffic_rows"]:
        whole["traffic_share"] = whole["traffic_rows"] / traffic["n_rows_in_all"]
        whole["traffic_filtered"] = traffic["filtered"]
    for row in sliced:
        # Whole trials can be corrected only where the judge alone decides them.
        sole = [*failure_modes(scores)] if row is whole else []
        name = row["value"] if row["dimension"] == "check" else sole[0] if len(sole) == 1 else None
        if name in graded["judges"]:
            calibration = latest_calibration(store, run.suite, graded["judges"][name])
            row |= correction(calibration, bar, row)
    run.writer(transaction, SLICES).extend(SLICES.own(row) for row in sliced if row is not whole)
    # Whole-run totals are all that the open part of the store learns of a held-out run.
    transaction.write(RELIABILITY, run.suite, by_k, **run.keys)
    ending = {"stopped": stopped, "finished_at": clock.now()}
    ending["grading_revision"] = graded.get("grading_revision", 1)
    transaction.write(
        RESULTS,
        run.suite,
        [RESULTS.own(asdict(run) | whole) | usage | ending],
        **run.keys,
        candidate_fingerprint=run.candidate_fingerprint,
        checks_fingerprint=graded["checks_fingerprint"],
        off_schedule=run.off_schedule,
        was_stopped=stopped is not None,
    )


def _write_metrics(transaction: Transaction, run: Run, metrics: Numbers) -> None:
    """The names of classes and fields are a case's text, so they stay with its split."""
    main = [number.row() for number in metrics.numbers.values() if not number.is_detail]
    transaction.write(METRICS, run.suite, main, is_detail=False, **run.keys)
    details = [number.row() for number in metrics.numbers.values() if number.is_detail]
    if details:
        run.writer(transaction, METRICS, is_detail=True).extend(details)
    if metrics.confusions:
        run.writer(transaction, CONFUSIONS).extend(metrics.confusions)
