"""The results asset and its check."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from regua.assets.wiring import (
    day_and_candidate,
    days_by_candidate,
    launch_id,
    plain_failures,
    show_to_analysts,
    stage,
)
from regua.responses.runs import answered_run
from regua.results.finish import finish_run
from regua.store.store import Store
from regua.suite.model import Suite

_CHECKS = {
    "trials_resolved": "Each trial passed or failed. It warns if some did not, and fails the run "
    "if none did or asking stopped early."
}
_SHOWN = ["run_id", "dataset_version", "split", "origin", "pass_rate", "ci_low", "ci_high"]
_SHOWN += ["n_trials", "passed", "failed", "errored", "skipped", "cost_usd", "paid_usd", "calls"]


def results_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "results",
        after="scores",
        checks=_CHECKS,
        partitions_def=days_by_candidate(suite),
        description="One row per run: its pass rate with an interval, and its cost.",
    )
    def results(context: dg.AssetExecutionContext, store: dg.ResourceParam[Store]) -> Iterator[Any]:
        with plain_failures():
            run = answered_run(store, suite.name, *day_and_candidate(context), launch_id(context))
            result = finish_run(store, run)
        show_to_analysts(context, store)
        yield dg.MaterializeResult(
            metadata={name: result[name] for name in _SHOWN}, check_results=[_resolved(result)]
        )

    return results


def _resolved(result: dict[str, Any]) -> dg.AssetCheckResult:
    is_useless = result["stopped"] or not result["passed"] + result["failed"]
    return dg.AssetCheckResult(
        check_name="trials_resolved",
        passed=not result["unresolved"],
        severity=dg.AssetCheckSeverity.ERROR if is_useless else dg.AssetCheckSeverity.WARN,
        description=result["stopped"],
        metadata={"unresolved": result["unresolved"]},
    )
