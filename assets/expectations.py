"""A suite's own expectations, each as an asset check."""

import pyarrow as pa

from regua.assets.guard import Guard
from regua.errors import InputError
from regua.suite.blocks import Stage
from regua.suite.model import Suite
from regua.suite.project import identifier
from regua.values import from_json

COLUMNS = {
    "feedback": "source feedback_id day time input context output rating expected failure_mode",
    "dataset": "case_id split family_id input context expected failure_mode origin selection "
    "rating occurrences",
}


def own_checks(suite: Suite, stage: Stage, *, warn: bool) -> dict[str, str]:
    return {
        _check_name(name): f"The suite's own: {expectation.type}."
        for name, expectation in suite.expectations.items()
        if (expectation.on, expectation.warn) == (stage, warn)
    }


def has_own(suite: Suite, stage: Stage) -> bool:
    return any(expectation.on == stage for expectation in suite.expectations.values())


def check_own(guard: Guard, suite: Suite, stage: Stage, rows: pa.Table) -> None:
    table = rows.select(COLUMNS[stage].split())
    metadata = [from_json(text) for text in rows["metadata"].to_pylist()]
    for name in suite.metadata_names:
        values = pa.array([item.get(name) for item in metadata], pa.string())
        table = table.append_column(f"metadata.{name}", values)
    for name, own in suite.expectations.items():
        if own.on != stage:
            continue
        try:
            problems = guard.test(_check_name(name), table, (own.type, own.kwargs), warn=own.warn)
        except InputError as error:
            raise InputError(f"Expectation {name} of {suite.name}: {error}") from None
        if problems and not own.warn:
            raise InputError(
                f"The {stage} of {suite.name} fails its expectation {name}: {problems}. "
                "Nothing was stored."
            )


def _check_name(name: str) -> str:
    return f"expect_{identifier(name)}"
