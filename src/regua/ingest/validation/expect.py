"""Validates a stage's data, unless the same data has met the same expectations before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import pyarrow as pa

from regua.common.errors import InputError, ReguaError
from regua.common.guard import Guard
from regua.common.values import digest, from_json, to_json
from regua.ingest.validation import gx
from regua.store.store import Store
from regua.store.tables.datasets import VALIDATIONS
from regua.store.transaction import Transaction
from regua.suite.blocks import Stage
from regua.suite.model import Suite
from regua.suite.project import identifier

COLUMNS = {
    "feedback": "source feedback_id day time input context output rating expected failure_mode",
    "dataset": "case_id split family_id input context expected failure_mode origin selection "
    "rating occurrences",
}


@dataclass(frozen=True)
class BuiltIn:
    """One of the data checks that every suite has."""

    name: str
    table: pa.Table
    expectations: Sequence[gx.Expectation]
    otherwise: ReguaError


def own_checks(suite: Suite, stage: Stage, *, warn: bool) -> dict[str, str]:
    return {
        _check_name(name): f"The suite's own: {expectation.type}."
        for name, expectation in suite.expectations.items()
        if (expectation.on, expectation.warn) == (stage, warn)
    }


def has_own(suite: Suite, stage: Stage) -> bool:
    return any(expectation.on == stage for expectation in suite.expectations.values())


def expect(
    store: Store,
    transaction: Transaction,
    suite: Suite,
    stage: Stage,
    guard: Guard,
    built_in: Sequence[BuiltIn],
    rows: pa.Table | None,
) -> None:
    """Raises unless every blocking expectation is met. `rows` are for the suite's own, if any.

    Great Expectations takes seconds to import. So its findings are committed with the data, under a
    hash of what it was given, and are read back when that has not changed.
    """
    own = {name: one for name, one in suite.expectations.items() if one.on == stage}
    shown = pa.table({}) if rows is None else _shown(suite, stage, rows)
    asked = [
        [check.expectations for check in built_in],
        {n: e.model_dump() for n, e in own.items()},
    ]
    tables = [check.table for check in built_in] + [shown] * bool(own)
    stamp = digest(asked, list(_hashes(store, tables)), version("great_expectations"), length=32)
    # An argument such as {$PARAMETER: now()} can change its verdict on the same rows.
    is_timeless = "$PARAMETER" not in to_json(asked)
    stored = store.select(VALIDATIONS, suite.name, stamp=stamp).last()
    found: dict[str, list[str]] = {row["check_name"]: row["problems"] for row in stored.rows()}

    def problems(check: str, table: pa.Table, expectations: Sequence[gx.Expectation]) -> list[str]:
        if check not in found:
            found[check] = gx.unmet(table, expectations)
        return found[check]

    for check in built_in:
        unmet = problems(check.name, check.table, check.expectations)
        guard.block(check.name, unmet, rows=len(check.table), expectations=len(check.expectations))
        if unmet:
            raise check.otherwise
    for name, one in own.items():
        try:
            unmet = problems(_check_name(name), shown, [(one.type, one.kwargs)])
        except InputError as error:
            raise InputError(f"Expectation {name} of {suite.name}: {error}") from None
        report = guard.warn if one.warn else guard.block
        report(_check_name(name), unmet, rows=len(shown), expectations=1)
        if unmet and not one.warn:
            raise InputError(
                f"The {stage} of {suite.name} fails its expectation {name}: {'; '.join(unmet)}. "
                "Nothing was stored."
            )
    if is_timeless and not stored:
        findings = [{"check_name": name, "problems": unmet} for name, unmet in found.items()]
        transaction.write(VALIDATIONS, suite.name, findings, stamp=stamp)


def _shown(suite: Suite, stage: Stage, rows: pa.Table) -> pa.Table:
    table = rows.select(COLUMNS[stage].split())
    metadata = [from_json(text) for text in rows["metadata"].to_pylist()]
    for name in suite.metadata_names:
        values = pa.array([item.get(name) for item in metadata], pa.string())
        table = table.append_column(f"metadata.{name}", values)
    return table


def _hashes(store: Store, tables: Sequence[pa.Table]) -> Iterator[object]:
    """Each is the same for the same rows in any order."""
    # Our own names, since DuckDB would not tell metadata.Plan from metadata.plan.
    plain = {
        f"t{n}": table.rename_columns([f"c{c}" for c in range(table.num_columns)])
        for n, table in enumerate(tables)
    }
    with store.sql(**plain) as database:
        for name, table in zip(plain, tables, strict=True):
            query = f"SELECT sum(md5_number_lower({name}::VARCHAR))::VARCHAR FROM {name}"
            yield table.column_names, len(table), database.execute(query).fetchall()


def _check_name(name: str) -> str:
    return f"expect_{identifier(name)}"
