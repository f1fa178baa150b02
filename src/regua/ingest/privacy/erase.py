"""Rewrites stored files without some rows' text. Ids, counts and scores stay."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regua.store.log import StoredFile
from regua.store.schema import ERASED, Table
from regua.store.selection import Selection
from regua.store.tables.datasets import SPLITS
from regua.store.transaction import Transaction

EraseFilter = Callable[[StoredFile, pa.RecordBatch], pa.Array]
"""Which rows of a batch are to lose their text."""


def among(values: pa.Array, wanted: set[Any]) -> pa.Array:
    return pc.is_in(values, pa.array(wanted - {None}, values.type))


def erase(
    transaction: Transaction, files: Selection, erase_filter: EraseFilter, column: str | None = None
) -> int:
    """Returns how many rows lost their text: what their table declares, or this one column."""
    files.storage.fetch(files.blobs)
    singles = list(files.singles())
    hits = [
        sum(pc.sum(erase_filter(one.files[0], batch)).as_py() or 0 for batch in one.batches())
        for one in singles
    ]
    # A ledger's order is its meaning, and a rewritten file goes to the end.
    keeps_order = (files.table is SPLITS or column) and any(hits)
    erased = {column: ERASED} if column else files.table.erased
    for one, hit in zip(singles, hits, strict=True):
        if hit or keeps_order:
            transaction.rewrite(one, _without_text(one, erase_filter, erased))
    return sum(hits)


def _without_text(
    one: Selection, erase_filter: EraseFilter, erased: dict[str, Any]
) -> Iterator[pa.RecordBatch]:
    for batch in one.batches():
        mask = erase_filter(one.files[0], batch).fill_null(False)
        for name, left in erased.items():
            column = batch[name]
            changed = pc.if_else(mask, pa.scalar(left, column.type), column)
            batch = batch.set_column(batch.schema.get_field_index(name), name, changed)
        yield batch


def text_columns(table: Table) -> list[str]:
    return [name for name in table.erased if table.schema.field(name).type == pa.string()]
