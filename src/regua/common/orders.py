"""Which value wins where several meet. Each order is written down here, and nowhere else."""

from collections.abc import Iterable
from typing import TypeVar

Name = TypeVar("Name", bound=str)


class Order:
    """Names in order of precedence, for Python and for SQL. The first wins."""

    def __init__(self, *names: str) -> None:
        self.names, self._list = names, str(list(names))

    def first(self, values: Iterable[Name]) -> Name:
        return min(values, key=self.names.index)

    def first_or_none(self, values: Iterable[Name]) -> Name | None:
        return min(values, key=self.names.index, default=None)

    def sql_rank(self, column: str) -> str:
        return f"list_position({self._list}, {column})"

    def sql_first(self, column: str, over: str = "") -> str:
        """An aggregate, or a window function if `over` is a window."""
        return f"{self._list}[min({self.sql_rank(column)}){f' OVER ({over})' * bool(over)}]"


STATUSES = Order("fail", "error", "skipped", "pass")
"""A trial has the worst status of its checks."""
RATINGS = Order("escalated", "down", "neutral", "up")
"""A case or a session has the worst rating of its rows."""
ORIGINS = Order("production", "synthetic")
"""A case is production's if any row is. A rate is of synthetic cases only if it has no others."""
SELECTIONS = Order("chosen", "sampled")
"""Under `max_cases`, chosen cases take their places first."""
LABEL_SOURCES = Order("reviewer", "source", "upvoted")
"""Whose label a case takes."""
SPLIT_NAMES = Order("dev", "heldout", "withheld")
"""A case that anyone may have seen cannot be held out, and a withheld relative decides nothing."""
