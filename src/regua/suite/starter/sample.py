"""Reads a file whose columns are not known yet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

from regua.common.errors import InputError
from regua.common.values import is_blank
from regua.files.reader import File
from regua.files.rows import Row, WholeRows
from regua.suite.starter.names import KNOWN, plain

MOST_ROWS = 100_000
_MOST_COLUMNS = 300
_LIKE_A_NAME = re.compile(r"[^\W\d][\w.()%#/?-]*( [\w.()%#/?-]+){0,3}")


@dataclass(frozen=True)
class Sample:
    """The first rows of a file, by column. A blank value is None."""

    columns: dict[str, list[Any]]
    sheet: str | None

    @property
    def n_rows(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    def filled(self, column: str) -> list[Any]:
        return [value for value in self.columns[column] if value is not None]


class _AnyColumns(WholeRows):
    """The header is the row that looks most like names, and a name that we know counts more."""

    header_within: ClassVar[int] = 50

    def locate(self, names: Iterable[str]) -> list[tuple[str, str, list[str]]]:
        alike = [name for name in names if _LIKE_A_NAME.fullmatch(name)]
        known = [name for name in alike if plain(name) in KNOWN]
        return [(f"{n} {name}", name, []) for n in range(3) for name in (known if n else alike)]


def read_sample(file: File) -> Sample:
    """Of a workbook, the sheet with the most rows."""
    sheets: list[str | None] = [*file.sheets()] if len(file.sheets()) > 1 else [None]
    samples, errors = [], []
    for sheet in sheets:
        try:
            samples.append(_read(file, sheet))
        except InputError as error:
            errors.append(error)
    if not samples:
        raise errors[0]
    if not (sample := max(samples, key=lambda one: one.n_rows)).n_rows:
        raise InputError(f"{file.name} has no rows below its header.")
    return sample


def _read(file: File, sheet: str | None) -> Sample:
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    rows = (r for r in file.rows(_AnyColumns(), sheet) if isinstance(r, Row) and not r.is_totals)
    n_rows = 0
    for row in islice(rows, MOST_ROWS):
        for name, value in _flat(row.values):
            if name and (name in columns or len(columns) < _MOST_COLUMNS):
                values = columns[name]
                values += [None] * (n_rows - len(values)) + [None if is_blank(value) else value]
        n_rows += 1
    return Sample({name: (v + [None] * n_rows)[:n_rows] for name, v in columns.items()}, sheet)


def _flat(record: Mapping[Any, Any], depth: int = 2) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield str(name), value
        if isinstance(value, dict) and depth:
            yield from ((f"{name}.{inner}", item) for inner, item in _flat(value, depth - 1))
