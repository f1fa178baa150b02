"""Reports a stage's findings as Dagster asset checks."""

from collections.abc import Callable, Generator
from typing import TypeVar

import dagster as dg

from regua.assets.wiring import plain_failures
from regua.common.guard import Guard

T = TypeVar("T")


def check_results(guard: Guard) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            check_name=check,
            passed=not found.problems,
            severity=dg.AssetCheckSeverity.WARN if found.warns else dg.AssetCheckSeverity.ERROR,
            description="; ".join(found.problems) or None,
            metadata=found.metadata,
        )
        for check, found in guard.findings.items()
    ]


def guarded(guard: Guard, work: Callable[[], T]) -> Generator[dg.AssetCheckResult, None, T]:
    """Does the work. If it fails, the checks that ran are reported before the failure is."""
    try:
        with plain_failures():
            return work()
    except dg.Failure:
        yield from check_results(guard)
        raise
