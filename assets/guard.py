"""Runs Great Expectations on data before it is committed, and reports it as asset checks."""

import os
from collections.abc import Callable, Generator, Sequence
from functools import cache
from typing import Any, TypeVar

import dagster as dg
import pyarrow as pa

from regua.assets.wiring import plain_failures
from regua.errors import InputError, ReguaError, suggest
from regua.imports import import_large
from regua.progress import Progress
from regua.values import from_json, to_json

T = TypeVar("T")
Expectation = tuple[str, dict[str, Any]]
"""The name of a Great Expectations class or type, and its arguments."""


@cache
def _batches() -> Any:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    gx = import_large("great_expectations")  # It takes seconds, which loading definitions must not.
    from great_expectations.data_context.types.base import ProgressBarsConfig

    # Any other mode may pick a cloud context from the environment.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("regua").add_dataframe_asset("frame")
    return frames.add_batch_definition_whole_dataframe("whole")


def _expectation(name: str, arguments: dict[str, Any], columns: list[str]) -> Any:
    import great_expectations as gx

    kinds = {n.lower(): n for n in vars(gx.expectations) if n.startswith("ExpectColumn")}
    kinds |= {n.lower(): n for n in vars(gx.expectations) if n.startswith("Expect") and "To" in n}
    if not (kind := kinds.get(name.replace("_", "").lower())):
        raise InputError(f'Great Expectations has no "{name}". {suggest(name, kinds.values())}')
    for key, value in arguments.items():
        named = value if isinstance(value, list) else [value]
        for column in named if key in ("column", "column_A", "column_B", "column_list") else ():
            if column not in columns:
                raise InputError(f'there is no column "{column}". {suggest(str(column), columns)}')
    try:
        return getattr(gx.expectations, kind)(**from_json(to_json(arguments)))
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None


def unmet(table: pa.Table, expectations: Sequence[Expectation]) -> list[str]:
    """A line for each expectation that fails. It counts rows and quotes none: some are held out."""
    batch = _batches().get_batch(batch_parameters={"dataframe": table.to_pandas()})
    lines = []
    for name, arguments in expectations:
        expectation = _expectation(name, arguments, table.column_names)
        result = batch.validate(expectation, result_format="BASIC")
        if not result.success:
            count = result.result.get("unexpected_count")
            subject = arguments.get("column") or ", ".join(arguments.get("column_list", []))
            how = f"fails on {count:,} rows" if count else "fails"
            lines.append(f"{name}({subject}) {how if result.result else 'cannot be computed'}")
    return lines


class Guard:
    """Collects the checks of one materialization."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._results: dict[str, dg.AssetCheckResult] = {}
        self._progress = progress or Progress()

    def require(
        self, check: str, table: pa.Table, *expectations: Expectation, otherwise: ReguaError
    ) -> None:
        """Raises `otherwise`, and so stops the commit, unless every expectation is met."""
        if self.test(check, table, *expectations):
            raise otherwise

    def test(
        self, check: str, table: pa.Table, *expectations: Expectation, warn: bool = False
    ) -> str:
        """Returns what is unmet."""
        problems = unmet(table, expectations)
        self.report(check, problems, warn=warn, rows=len(table), expectations=len(expectations))
        return "; ".join(problems)

    def report(
        self, check: str, problems: list[str], *, warn: bool = True, **metadata: int
    ) -> None:
        self._results[check] = dg.AssetCheckResult(
            check_name=check,
            passed=not problems,
            severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
            description="; ".join(problems) or None,
            metadata=metadata,
        )
        for problem in problems if warn else ():
            self._progress.note(problem)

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
