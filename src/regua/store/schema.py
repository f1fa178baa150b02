"""A table is declared once. Its Parquet files, its view and its reference page come from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from regua.common.values import digest

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "BLOB": pa.binary(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "VARCHAR[]": pa.list_(pa.string()),
}

Keys = dict[str, type]


@dataclass(frozen=True)
class Column:
    """A column of a stored table, with its DuckDB type."""

    name: str
    type: str
    comment: str = ""
    """A column with no comment is internal, and no view shows it."""


@dataclass(frozen=True, eq=False)
class Table:
    """A stored table: the type of its rows, and of the keys that its files are chosen by.

    Columns may be added later. Files written before then read as NULL in them.
    """

    name: str
    columns: tuple[Column, ...]
    erased: dict[str, Any] = field(default_factory=dict)
    """The columns that may hold a person's text, and what erasing a row leaves in each."""
    keys: Keys = field(default_factory=dict)
    """What the log may say of each of its files. A key that is also a column fills that column."""
    is_packed: bool = True
    """Whether its small files are put together. Not so for those that are read one by one."""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns)

    def own(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The row in a record that holds other things too."""
        return {name: value for name, value in record.items() if name in self.names}

    def check_row(self, row: Mapping[str, Any]) -> None:
        if not self.names.issuperset(row):
            raise KeyError(
                f"{self.name} has no column {', '.join(sorted(row.keys() - self.names))}"
            )

    def check_keys(self, keys: Mapping[str, Any]) -> None:
        """They are as the log holds them, so a day is text. None says that a key has no value."""
        for name, value in keys.items():
            if name not in self.keys:
                raise KeyError(f"Files of {self.name} have no key {name}")
            if value is not None and not isinstance(value, self.keys[name]):
                raise TypeError(f"The key {name} of {self.name} is a {self.keys[name].__name__}")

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
