"""The reference page of the SQL views, from the tables' own declarations."""

from collections.abc import Iterable, Iterator

from regua.store.schema import Column
from regua.store.tables.runs import RUN
from regua.store.views import VIEWS

_OPENING = """\
# SQL views

This page is generated from the tables' declarations. [Query the results](../guides/sql.md) says
how to use the views.

RUN stands for these columns:
"""
_HEAD = "| Column | Type | Meaning |\n|---|---|---|"


def text() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield from (_OPENING, _HEAD, *_rows(RUN))
    described: dict[str, str] = {}
    for view in VIEWS:
        yield f"\n## {view.name}\n\n{view.comment}"
        if (first := described.setdefault(view.table.name, view.name)) != view.name:
            yield f"It has the columns of `{first}`."
        elif view.table.columns[: len(RUN)] == RUN:
            yield from ("", _HEAD, "| RUN | | |", *_rows(view.table.shown[len(RUN) :]))
        else:
            yield from ("", _HEAD, *_rows(view.table.shown))


def _rows(columns: Iterable[Column]) -> list[str]:
    return [f"| `{column.name}` | {column.type} | {column.comment} |" for column in columns]
