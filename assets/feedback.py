"""The feedback asset and its checks."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

import dagster as dg
import pyarrow as pa

from regua.assets.expectations import check_own, has_own, own_checks
from regua.assets.guard import Guard, broken
from regua.assets.wiring import Resources, days, show_to_analysts, stage
from regua.errors import InputError
from regua.feedback.pull import Pull, pull, window_for
from regua.feedback.watch import WATCHES, watch_feed
from regua.privacy.retention import expire_feedback
from regua.sources.base import Window
from regua.store.store import Store
from regua.store.tables.feedback import LATEST_ROW
from regua.suite.model import Suite
from regua.suite.project import identifier

_CHECKS = {
    "not_empty": "The suite holds some feedback.",
    "rows_accounted_for": "Rows read equal rows kept, repeated, filtered and rejected.",
    "ids_unique": "Each source row is there once, and belongs to a case.",
}


def feedback_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "feedback",
        checks=_CHECKS | own_checks(suite, "feedback", warn=False),
        warns=WATCHES | own_checks(suite, "feedback", warn=True),
        backfill_policy=dg.BackfillPolicy.single_run(),
        partitions_def=days(suite),
        pool=f"{identifier(suite.name)}_sources",
        description="One row per source row of this day.",
    )
    def feedback(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> Iterator[Any]:
        store, progress = regua
        window = window_for(suite, *map(date.fromisoformat, context.partition_key_range))
        guard = Guard(progress)
        validate = partial(_validate, guard, store, suite, window)
        pulled = yield from guard.run(lambda: pull(store, suite, window, validate, progress))
        expired = expire_feedback(store, suite)
        for check, warnings in watch_feed(store, suite, window.last).items():
            guard.report(check, warnings)
        show_to_analysts(context, store, suite)
        yield dg.MaterializeResult(
            metadata=pulled.counts()
            | {"days_pulled": f"{window.first} to {window.last}"}
            | {"rows_in_those_days": len(pulled.in_window), "rows_expired": expired},
            check_results=guard.results,
        )

    return feedback


def _validate(guard: Guard, store: Store, suite: Suite, window: Window, pulled: Pull) -> None:
    accounted = pulled.kept + pulled.repeats + pulled.filtered + pulled.rejects
    totals = pa.Table.from_pylist([pulled.counts() | {"accounted": accounted}])
    guard.require(
        "not_empty",
        totals,
        ("ExpectColumnValuesToBeBetween", {"column": "kept", "min_value": 1}),
        otherwise=InputError(
            f"The sources of {suite.name} hold no rows to keep: {pulled.read:,} read, "
            f"{pulled.filtered:,} left out by where or sample or for holding no conversation, "
            f"{pulled.rejects:,} rejected."
        ),
    )
    guard.require(
        "rows_accounted_for",
        totals,
        ("ExpectColumnPairValuesToBeEqual", {"column_A": "read", "column_B": "accounted"}),
        otherwise=broken("Some rows that were read are not accounted for"),
    )
    guard.require(
        "ids_unique",
        pulled.in_window,
        ("ExpectCompoundColumnsToBeUnique", {"column_list": ["source", "feedback_id", "case_id"]}),
        ("ExpectColumnValuesToNotBeNull", {"column": "case_id"}),
        otherwise=broken("A source row is there twice, or has no case"),
    )
    if has_own(suite, "feedback"):
        with store.sql(feedback=pulled.texts) as database:
            query = f"""FROM (FROM feedback {LATEST_ROW})
                        WHERE input IS NOT NULL AND (time IS NULL OR day BETWEEN $1 AND $2)"""
            rows = database.sql(query, params=[window.first, window.last]).to_arrow_table()
        check_own(guard, suite, "feedback", rows)
