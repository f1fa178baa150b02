"""The results asset."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from regua.app.assess import assess, compare_day, is_useless, result_checks
from regua.app.evaluate import answered_run, finish_run
from regua.assets.checks import check_results
from regua.assets.wiring import (
    Resources,
    day_and_candidate,
    days_by_candidate,
    plain_failures,
    stage,
)
from regua.common.guard import Guard
from regua.suite.model import Suite

_SHOWN = ["run_id", "dataset_version", "split", "origin", "pass_rate", "ci_low", "ci_high"]
_SHOWN += ["n_trials", "passed", "failed", "errored", "skipped", "cost_usd", "paid_usd", "calls"]


def results_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "results",
        after="scores",
        checks=result_checks(suite),
        partitions_def=days_by_candidate(suite),
        description="One row per run: its pass rate with an interval, and its cost.",
    )
    def results(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> Iterator[Any]:
        store, guard, launch = regua.store, Guard(), regua.launch_id(context)
        with plain_failures():
            run = answered_run(store, suite.name, *day_and_candidate(context), launch)
            result = finish_run(store, suite, run)
            assessed = assess(store, suite, run, guard, regua.progress)
            if not regua.request:
                compare_day(store, suite, run)
        regua.end_stage(suite)
        yield dg.MaterializeResult(
            metadata={name: result[name] for name in _SHOWN} | assessed,
            check_results=[_resolved(result), *check_results(guard)],
        )

    return results


def _resolved(result: dict[str, Any]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name="trials_resolved",
        passed=not result["unresolved"],
        severity=dg.AssetCheckSeverity.ERROR if is_useless(result) else dg.AssetCheckSeverity.WARN,
        description=result["stopped"],
        metadata={"unresolved": result["unresolved"]},
    )
