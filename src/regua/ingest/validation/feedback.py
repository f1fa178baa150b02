"""The checks on a pull, before it is committed."""

import pyarrow as pa

from regua.common.errors import InputError
from regua.common.guard import DataChecks, Guard, broken
from regua.ingest.feedback.pull import Pull
from regua.ingest.feedback.watch import WATCHES
from regua.ingest.validation.expect import BuiltIn, expect, has_own, own_checks
from regua.kinds.sources.base import Window
from regua.store.store import Store
from regua.store.tables.feedback import LATEST_ROW
from regua.store.transaction import Transaction
from regua.suite.model import Suite

_CHECKS = {
    "not_empty": "The suite holds some feedback.",
    "rows_accounted_for": "Rows read equal rows kept, repeated, filtered and rejected.",
    "ids_unique": "Each source row is there once, and belongs to a case.",
}


def feedback_checks(suite: Suite) -> DataChecks:
    return DataChecks(
        _CHECKS | own_checks(suite, "feedback", warn=False),
        WATCHES | own_checks(suite, "feedback", warn=True),
    )


def validate_feedback(
    store: Store, suite: Suite, window: Window, guard: Guard, transaction: Transaction, pulled: Pull
) -> None:
    guard.require(
        "rows_accounted_for",
        pulled.read == pulled.kept + pulled.repeats + pulled.filtered + pulled.rejects,
        "Some rows that were read are not accounted for",
    )
    ids = ["source", "feedback_id", "case_id"]
    built_in = [
        BuiltIn(
            "not_empty",
            pa.table({"kept": [pulled.kept]}),
            [("ExpectColumnValuesToBeBetween", {"column": "kept", "min_value": 1})],
            InputError(
                f"The sources of {suite.name} hold no rows to keep: {pulled.read:,} read, "
                f"{pulled.filtered:,} left out by where or sample or for holding no conversation, "
                f"{pulled.rejects:,} rejected."
            ),
        ),
        BuiltIn(
            "ids_unique",
            pulled.in_window.select(ids),
            [
                ("ExpectCompoundColumnsToBeUnique", {"column_list": ids}),
                ("ExpectColumnValuesToNotBeNull", {"column": "case_id"}),
            ],
            broken("A source row is there twice, or has no case"),
        ),
    ]
    rows = None
    if has_own(suite, "feedback"):
        with store.sql(feedback=pulled.texts) as database:
            query = f"""FROM (FROM feedback {LATEST_ROW})
                        WHERE input IS NOT NULL AND (time IS NULL OR day BETWEEN $1 AND $2)"""
            rows = database.sql(query, params=[window.first, window.last]).to_arrow_table()
    expect(store, transaction, suite, "feedback", guard, built_in, rows)
