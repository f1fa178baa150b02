"""A table is declared once. Its Parquet files, its view and its reference page come from that."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from regua.values import digest

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR[]": pa.list_(pa.string()),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str = ""
    """A column with no comment is internal, and no view shows it."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns may be added later: files written before then read as NULL in them."""

    name: str
    columns: tuple[Column, ...]
    erased: dict[str, Any] = field(default_factory=dict)
    """The columns that may hold a person's text, and what erasing a row leaves in each."""

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in self.columns])

    @cached_property
    def layout(self) -> str:
        return digest(self.schema.names, length=8)

    @property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if column.comment]

    def pick(self, *names: str) -> tuple[Column, ...]:
        by_name = {column.name: column for column in self.columns}
        return tuple(by_name[name] for name in names)


ERASED = "erased"
SUITE = Column("suite", "VARCHAR", "The suite's folder name.")
DAY = Column("day", "DATE", "The data's day, UTC.")
CASE_ID = Column("case_id", "VARCHAR", "A hash of the case's duplicate key.")
SPLIT = Column("split", "VARCHAR", "dev or heldout.")
VERSION = Column("dataset_version", "VARCHAR", "A hash of all in the set that can affect a score.")
