"""regua sql."""

import csv
import sys
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from enum import StrEnum
from itertools import islice
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from regua.cli.options import HeldoutFlag, JsonFlag, ProjectOption, ReasonOption, open_project
from regua.cli.output import TerminalProgress, console, print_data, print_table, say, warn
from regua.common.values import as_text, from_json, to_json
from regua.common.wording import count
from regua.files.cells import inert

MAX_TABLE_ROWS = 1000


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL, or - to read it.")],
    format: Annotated[Format, typer.Option(help="JSON is an array of objects.")] = Format.TABLE,
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Query the results. "SHOW TABLES" lists the views."""
    from regua.app.query import querying

    opened = open_project(context, project)
    query = sys.stdin.read() if query == "-" else query
    with querying(
        opened, query, None, TerminalProgress(), heldout=heldout, reason=reason
    ) as result:
        names = _distinct([column[0] for column in result.description])
        is_json = [str(column[1]) == "JSON" for column in result.description]
        rows = (row for batch in iter(lambda: result.fetchmany(2048), []) for row in batch)
        if as_json or format == Format.JSON:
            _print_json(names, is_json, rows)
        else:
            (_print_csv if format == Format.CSV else _print_table)(names, rows)


def _distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name, and a JSON object would keep only one."""
    return [
        f"{name}_{seen}" if (seen := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    known = value is None or isinstance(value, str | int | float | Decimal | date | time)
    return value if known else str(value)


def _print_json(names: list[str], is_json: list[bool], rows: Iterator[tuple[Any, ...]]) -> None:
    opening = "["
    for row in rows:
        values = (
            from_json(value) if parse and value is not None else _plain(value)
            for value, parse in zip(row, is_json, strict=True)
        )
        print_data(opening + to_json(dict(zip(names, values, strict=True))))
        opening = ",\n "
    print("[]" if opening == "[" else "]")


def _print_csv(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    writer = csv.writer(SimpleNamespace(write=print_data), lineterminator="\n")
    writer.writerow(names)
    for row in rows:
        writer.writerow(
            "" if v is None else inert(v) if isinstance(v, str) else as_text(_plain(v)) for v in row
        )


def _print_table(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    shown = list(islice(rows, MAX_TABLE_ROWS))
    cells = [[_cell(value) for value in row] for row in shown]
    widths = [min(max(map(len, column)), 20) + 3 for column in zip(names, *cells, strict=True)]
    if shown and sum(widths) > console().width + 3:
        for row in cells:  # Too many columns to read across.
            print_table(["Column", "Value"], zip(names, row, strict=True), left=(0, 1))
            say()
    else:
        numeric = {n for row in shown for n, v in enumerate(row) if isinstance(v, int | float)}
        print_table(names, cells, left=set(range(len(names))) - numeric)
    more = " shown; --format csv gives them all" if next(rows, None) else ""
    warn(count(len(shown), "row") + more, "dim")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.1f}"
    return "NULL" if value is None else as_text(_plain(value))
