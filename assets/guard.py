"""Runs Great Expectations on data before it is committed, and reports it as asset checks."""

import os
from collections.abc import Callable, Generator, Sequence
from functools import cache
from typing import Any, TypeVar

import dagster as dg
import pyarrow as pa

from regua.assets.wiring import plain_failures
from regua.errors import ReguaError

T = TypeVar("T")
Expectation = tuple[str, dict[str, Any]]
"""The name of a Great Expectations class, and its arguments."""


@cache
def _batches() -> Any:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    import great_expectations as gx  # It takes seconds, which loading definitions must not.
    from great_expectations.data_context.types.base import ProgressBarsConfig

    # Any other mode may pick a cloud context from the environment.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("regua").add_dataframe_asset("frame")
    return frames.add_batch_definition_whole_dataframe("whole")


def unmet(table: pa.Table, expectations: Sequence[Expectation]) -> list[str]:
    """A line for each expectation that fails. It counts rows and quotes none: some are held out."""
    batch = _batches().get_batch(batch_parameters={"dataframe": table.to_pandas()})
    import great_expectations as gx

    lines = []
    for name, arguments in expectations:
        result = batch.validate(getattr(gx.expectations, name)(**arguments), result_format="BASIC")
        if not result.success:
            count = result.result.get("unexpected_count")
            subject = arguments.get("column") or ", ".join(arguments.get("column_list", []))
            lines.append(
                f"{name}({subject})" + (f" fails on {count:,} rows" if count else " fails")
            )
    return lines


class Guard:
    """Collects the checks of one materialization."""

    def __init__(self) -> None:
        self._results: dict[str, dg.AssetCheckResult] = {}

    def require(
        self, check: str, table: pa.Table, *expectations: Expectation, otherwise: ReguaError
    ) -> None:
        """Raises `otherwise`, and so stops the commit, unless every expectation is met."""
        problems = unmet(table, expectations)
        self._results[check] = dg.AssetCheckResult(
            check_name=check,
            passed=not problems,
            description="; ".join(problems) or None,
            metadata={"rows": len(table), "expectations": len(expectations)},
        )
        if problems:
            raise otherwise

    def run(self, work: Callable[[], T]) -> Generator[dg.AssetCheckResult, None, T]:
        """Does the work. If it fails, the checks that ran are reported before the failure is."""
        try:
            with plain_failures():
                return work()
        except dg.Failure:
            yield from self.results
            raise

    @property
    def results(self) -> list[dg.AssetCheckResult]:
        return list(self._results.values())


def broken(what: str) -> ReguaError:
    """For a check that only a fault in Regua or a damaged store could fail."""
    return ReguaError(f"{what}, so nothing was published. This is a fault in Regua or its store.")
