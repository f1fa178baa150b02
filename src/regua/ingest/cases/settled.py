"""Opens what reviewers have settled on, for a suite."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from regua.store.memo import remembered
from regua.store.selection import Selection
from regua.store.settlement import STORED, settle
from regua.store.store import Store
from regua.store.tables.datasets import SUCCESSORS


def decision_files(store: Store, suite: str, heldout: bool | None) -> dict[str, Selection]:
    """Of one split, or with None of both."""
    return {
        name: store.select(table, suite, heldout=None if table is SUCCESSORS else heldout)
        for name, table in STORED.items()
    }


@contextmanager
def open_settlement(
    store: Store, suite: str, heldout: bool | None = None, **others: Selection | pa.Table
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database with a table for each step of `regua.store.settlement`."""
    with store.sql(**decision_files(store, suite, heldout), **others) as database:
        settle(database)
        yield database


def read_settled(store: Store, suite: str, heldout: bool | None = None) -> pa.Table:
    """One row for each case that anyone has decided about."""

    def read() -> pa.Table:
        with open_settlement(store, suite, heldout) as database:
            return database.sql("FROM settled").to_arrow_table()

    files = decision_files(store, suite, heldout).values()
    return remembered(("settled", suite, heldout), files, None, read)
