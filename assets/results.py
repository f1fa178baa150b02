"""The results asset, and its checks: that the run is whole, the gate, and the suite's health."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from regua.assets.guard import Guard
from regua.assets.wiring import (
    BATCH_TAG,
    Resources,
    day_and_candidate,
    days_by_candidate,
    launch_id,
    plain_failures,
    show_to_analysts,
    stage,
)
from regua.decide.contamination import paraphrase_drop
from regua.decide.daily import gate_of_day, refresh_comparisons
from regua.decide.health import HEALTH, health_of
from regua.decide.notify import report
from regua.decide.rules import GateVerdict
from regua.progress import Progress
from regua.responses.runs import answered_run, declared_version
from regua.results.finish import finish_run
from regua.results.finished import Finished, run_by_id
from regua.store.store import Store
from regua.suite.model import Suite
from regua.versions.published import days_versions

_CHECKS = {
    "trials_resolved": "Each trial passed or failed. It warns if some did not, and fails the run "
    "if none did or asking stopped early."
}
_GATE = {"gate": "The suite's gate: an error if it fails, and a warning if it is inconclusive."}
_SHOWN = ["run_id", "dataset_version", "split", "origin", "pass_rate", "ci_low", "ci_high"]
_SHOWN += ["n_trials", "passed", "failed", "errored", "skipped", "cost_usd", "paid_usd", "calls"]


def results_asset(suite: Suite) -> dg.AssetsDefinition:
    warns = HEALTH | (_GATE if suite.has_gate else {})

    @stage(
        suite,
        "results",
        after="scores",
        checks=_CHECKS,
        warns=warns,
        partitions_def=days_by_candidate(suite),
        description="One row per run: its pass rate with an interval, and its cost.",
    )
    def results(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> Iterator[Any]:
        store, progress = regua
        guard, verdicts = Guard(), {}
        for check in warns:
            guard.report(check, [], applies=0)
        with plain_failures():
            run = answered_run(store, suite.name, *day_and_candidate(context), launch_id(context))
            result = finish_run(store, run)
            if not (run.heldout or run.off_schedule):
                # Each p-value allows for the others, so a launcher of many compares them once.
                refresh_comparisons(store, suite, run.day, only_clear=BATCH_TAG in context.run.tags)
                verdicts = _assess(guard, store, suite, run_by_id(store, run.run_id), progress)
        show_to_analysts(context, store, suite)
        yield dg.MaterializeResult(
            metadata={name: result[name] for name in _SHOWN} | verdicts,
            check_results=[_resolved(result), *guard.results],
        )

    return results


def _assess(
    guard: Guard, store: Store, suite: Suite, run: Finished, progress: Progress
) -> dict[str, Any]:
    """The webhook hears nothing of a backfill, which is about the past."""
    is_past = run.day < max(days_versions(store, suite.name))
    health, decision = (
        health_of(store, suite, run),
        gate_of_day(store, suite, run, is_past, progress),
    )
    drop = paraphrase_drop(store, suite, run)
    declared, is_edited = declared_version(store, run.run_id)
    fingerprint = declared if declared and not is_edited else run.candidate_fingerprint
    subject = f"{run.candidate} {fingerprint}"
    for check, warnings in health.items():
        guard.report(check, warnings)
    if not run.backfilled and (health["no_drift"] or not run.unresolved):
        report(store, suite, "drift", subject, next(iter(health["no_drift"]), None), progress)
    if decision:
        failed, passed = decision.verdict == GateVerdict.FAIL, decision.verdict == GateVerdict.PASS
        guard.report("gate", [] if passed else [decision.reason], warn=not failed)
        if not run.backfilled and (failed or passed):
            problem = f"{run.candidate} fails the gate. {decision.reason}" if failed else None
            report(store, suite, "gate", subject, problem, progress)
    return {
        "gate": decision.verdict.value if decision else None,
        "gate_reason": decision.reason if decision else None,
        "health": dg.MetadataValue.json(health),
        "paraphrases": dg.MetadataValue.json(drop.summary()) if drop else None,
    }


def _resolved(result: dict[str, Any]) -> dg.AssetCheckResult:
    is_useless = result["stopped"] or not result["passed"] + result["failed"]
    return dg.AssetCheckResult(
        check_name="trials_resolved",
        passed=not result["unresolved"],
        severity=dg.AssetCheckSeverity.ERROR if is_useless else dg.AssetCheckSeverity.WARN,
        description=result["stopped"],
        metadata={"unresolved": result["unresolved"]},
    )
