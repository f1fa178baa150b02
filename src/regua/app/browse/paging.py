"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from regua.review.tables import Row, fetch

PAGE_ROWS = 25


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    number: int
    total: int

    @property
    def last(self) -> int:
        return _last(self.total)


def page_of(rows: Sequence[Row], number: int) -> Page:
    """A number past either end gives the page at that end."""
    number = _within(number, len(rows))
    return Page(list(rows[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]), number, len(rows))


def query_page(
    database: duckdb.DuckDBPyConnection, query: str, order: str, number: int, **values: Any
) -> Page:
    total = fetch(database, f"SELECT count(*) AS n FROM ({query})", **values)[0]["n"]
    number = _within(number, total)
    limits = f"ORDER BY {order} LIMIT {PAGE_ROWS} OFFSET {(number - 1) * PAGE_ROWS}"
    return Page(fetch(database, f"FROM ({query}) {limits}", **values), number, total)


def _last(total: int) -> int:
    return max(1, -(-total // PAGE_ROWS))


def _within(number: int, total: int) -> int:
    return min(max(number, 1), _last(total))
