"""The tables that reviewing reads, in one split."""

from contextlib import AbstractContextManager
from datetime import date
from typing import Any

import duckdb
import pyarrow as pa

from regua.evaluation.results.finished import RunResult, current_runs, read_results
from regua.ingest.cases.settled import decision_files
from regua.ingest.cases.splits import ledger
from regua.ingest.feedback.stored import open_feedback
from regua.ingest.versions.published import days_versions
from regua.store.memo import remembered
from regua.store.selection import Selection
from regua.store.settlement import folded, settle
from regua.store.store import Store
from regua.store.tables.datasets import AWAITING_REVIEW, CASES, SPLITS
from regua.store.tables.feedback import FEEDBACK_TEXT
from regua.suite.model import Suite

Row = dict[str, Any]

ME = folded("$me")
"""SQL for the `voter` of the reviewer whose name is the parameter `me`."""

_DECISIONS = {
    "labels": "FROM labels",
    "reviews": """SELECT * EXCLUDE (input, context, metadata, label, output, transcript, outcome)
                  FROM reviews""",
    "settled": "FROM settled",
    "disputes": "FROM disputes",
}


def fetch(database: duckdb.DuckDBPyConnection, query: str, **values: Any) -> list[Row]:
    """DuckDB refuses a value that the query does not name, so those are left out."""
    used = {name: value for name, value in values.items() if f"${name}" in query}
    rows: list[Row] = database.sql(query, params=used).to_arrow_table().to_pylist()
    return rows


def published(store: Store, suite: Suite, *, heldout: bool) -> dict[str, Selection]:
    """The last day's cases, and those that it left waiting."""
    days = days_versions(store, suite.name)
    version = days[max(days)] if days else ""
    return {
        "cases": store.select(CASES, suite.name, heldout=heldout, dataset_version=version),
        "waiting": store.select(AWAITING_REVIEW, suite.name, heldout=heldout),
    }


def open_decisions(
    store: Store, suite: Suite, *, heldout: bool = False, **others: Selection | pa.Table
) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
    """A database with the `labels` and `reviews` that stand, `settled` cases and `disputes`."""
    files = decision_files(store, suite.name, heldout)

    def read() -> dict[str, pa.Table]:
        with store.sql(**files) as database:
            settle(database)
            return {name: database.sql(sql).to_arrow_table() for name, sql in _DECISIONS.items()}

    decided = remembered(("decisions", suite.name, heldout), files.values(), None, read)
    return store.sql(**decided, **others)


def can_read_feedback(store: Store, suite: Suite) -> bool:
    """Raw feedback is in the held-out folder, which this user may have been kept out of."""
    newest = (store.select(table, suite.name).last() for table in (FEEDBACK_TEXT, SPLITS))
    return all(store.storage.may_read(blob.path) for files in newest for blob in files.blobs)


def query_feedback(store: Store, suite: Suite, query: str, **values: Any) -> list[Row]:
    """The query reads `dev_feedback`. It finds nothing where raw feedback cannot be read."""
    if not can_read_feedback(store, suite):
        return []
    with open_feedback(store, suite, splits=ledger(store, suite.name)) as database:
        database.execute("""
            CREATE VIEW dev_feedback AS
            FROM feedback SEMI JOIN (FROM splits WHERE split = 'dev') USING (case_id)""")
        return fetch(database, query, **values)


def runs_as_of(store: Store, suite: Suite, day: date | None = None) -> list[RunResult]:
    """A day's dev runs, the baseline's first. By default, those of the last day that has any.

    One of the suite's candidates that did not run on that day has its latest earlier run.
    """
    files = current_runs(store, suite.name)
    wanted = day.isoformat() if day else max((f.keys["day"] for f in files.files), default="")
    latest: dict[str, str] = {}
    for keys in (file.keys for file in files.files if file.keys["day"] <= wanted):
        if keys["day"] == wanted or keys["candidate"] in suite.candidates:
            latest[keys["candidate"]] = max(latest.get(keys["candidate"], ""), keys["day"])
    if wanted not in latest.values():
        return []
    runs = read_results(files.where(lambda f: latest.get(f.keys["candidate"]) == f.keys["day"]))
    order = {name: index for index, name in enumerate(suite.baseline_first(suite.candidates))}
    return sorted(runs, key=lambda run: (order.get(run.candidate, len(order)), run.candidate))
