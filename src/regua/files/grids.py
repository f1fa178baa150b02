"""Files with a header and rows of cells: CSV, TSV and workbooks."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from regua.common.errors import InputError
from regua.common.values import as_text, is_blank
from regua.files.cells import original
from regua.files.rows import MAX_CELL_CHARS, Columns, Reject, Row, fold
from regua.files.text import open_text

# The last is for a file of one column, whose commas and semicolons are all just text.
_SEPARATORS = ",;\t|\x1f"
_AMOUNT = re.compile(r"[-+(]?(?:R?[$€£]\s*)?[\d.,\s]+[%€)]?|-|#\w.*[!?]|=.+")
_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|totais|sum|soma|summe|gesamt|count|average|média)"
    r"(?: geral| general| rows)?[\s:=(]*(?:[\d.,]+(?: \w+)?\)?)?",
    re.IGNORECASE,
)

Cells = tuple[int, Sequence[Any]]


def read_delimited(stream: IO[bytes], name: str, columns: Columns) -> Iterator[Row | Reject]:
    csv.field_size_limit(max(csv.field_size_limit(), 16 * MAX_CELL_CHARS))
    lines = open_text(stream, name)
    head = list(islice(lines, Columns.header_within))
    first = next((index for index, line in enumerate(head) if line.strip()), 0)
    # Each line is tried alone, so that a stray quote in a title cannot hide the header.
    tried = [
        (_likeness(cells, columns), -index, separator == "\x1f", separator, cells)
        for separator in _SEPARATORS
        for index, line in enumerate(head)
        if any(cells := _split(line, separator)) and index < first + columns.header_within
    ]
    if not tried:
        raise InputError(f"{name} is empty.")
    _, above, _, separator, header = max(tried, key=lambda attempt: attempt[:3])
    if not any(attempt[0][0] for attempt in tried):
        header = max(tried, key=lambda attempt: (attempt[1], len(attempt[4])))[4]
    # In "a, b" the space belongs to the separator if the header has it too.
    padded = len(header) > 1 and all(
        cell.startswith(" ") for cell in head[-above].split(separator)[1:]
    )
    rows = _records(chain(head[1 - above :], lines), name, separator, 1 - above, padded)
    yield from _below(header, rows, name, columns)


def read_workbook(
    stream: IO[bytes], name: str, columns: Columns, sheet: str | None = None
) -> Iterator[Row | Reject]:
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        titles = [
            title for title in workbook.sheet_names if not sheet or fold(title) == fold(sheet)
        ]
        grids = {t: workbook.get_sheet_by_name(t).to_python(skip_empty_area=False) for t in titles}
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    if not grids:
        sheets = ", ".join(workbook.sheet_names)
        raise InputError(f'{name} has no sheet "{sheet}". Its sheets: {sheets}.')
    tried = [
        (_likeness(cells, columns), -index, title, cells)
        for title, grid in grids.items()
        for index, row in enumerate(grid[: columns.header_within])
        if any(cells := [as_text(cell) for cell in row])
    ]
    if not tried:
        raise InputError(f"{name} is empty.")
    if len(usable := {attempt[2]: None for attempt in tried if attempt[0][0]}) > 1:
        raise InputError(
            f"{name} has these columns on several sheets: {', '.join(usable)}. Set sheet."
        )
    _, above, title, header = max(tried, key=lambda attempt: attempt[:2])
    rows = (
        (number, [_typed_cell(cell) for cell in row])
        for number, row in enumerate(grids[title][1 - above :], start=2 - above)
    )
    yield from _below(header, rows, name, columns)


def sheet_names(stream: IO[bytes], name: str) -> list[str]:
    try:
        return CalamineWorkbook.from_filelike(stream).sheet_names
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None


def _typed_cell(cell: Any) -> Any:
    """A workbook holds every number as a float, and an order number is not 1001.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _likeness(cells: list[str], columns: Columns) -> tuple[bool, int]:
    """How much a row looks like the header: whether it has all that is required, and how much."""
    fields = {field for field, _, _ in columns.locate(cells)}
    return columns.required <= fields, len(fields)


def _records(
    lines: Iterable[str], name: str, separator: str, skipped: int, padded: bool
) -> Iterator[Cells | Reject]:
    last = ""
    noted = (last := text for text in lines)
    reader = csv.reader(noted, delimiter=separator, strict=True, skipinitialspace=padded)
    while True:
        line = skipped + reader.line_num + 1
        try:
            yield line, [original(cell) for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            # Rejecting it as one row would hide all the rows that the open quote swallowed.
            if skipped + reader.line_num > line:
                raise InputError(
                    f"{name}:{line}: a quote opens here and is not closed ({error}). "
                    'Inside quotes, write a quote as "".'
                ) from None
            if separator == "\t":  # Many programs write tabs and never quote: "Yes" is a song.
                yield line, last.removesuffix("\n").split("\t")
            else:
                yield Reject(line, f"a quote is out of place ({error})")


def _below(
    header: list[str], rows: Iterable[Cells | Reject], name: str, columns: Columns
) -> Iterator[Row | Reject]:
    columns.check_header(name, header)
    width = len(header)
    named = max(index for index, cell in enumerate(header) if cell) + 1
    last: Row | Reject | None = None
    ending: Sequence[Any] = ()
    for row in rows:
        if not isinstance(row, Reject):
            place, cells = row
            if all(map(is_blank, cells)) or (width > 1 and list(cells) == header):
                continue
        if last:
            yield last
        if isinstance(row, Reject):
            last, ending = row, ()
            continue
        ending = cells if last else ()
        if len(cells) < named or not all(map(is_blank, cells[width:])):
            last = Reject(place, f"{len(cells)} fields against {named} in the header")
        else:
            last = columns.row(place, dict(zip(header, cells, strict=False)))
    if last:
        lacks_input = isinstance(last, Row) and "input" not in last.values
        last.is_totals = bool(ending) and _sums_up(ending, lacks_input=lacks_input)
        yield last


def _sums_up(cells: Sequence[Any], *, lacks_input: bool) -> bool:
    """Numbers, after a word such as Total. Without that word, only if it could be no case."""
    first, *rest = (as_text(cell).strip() for cell in cells if not is_blank(cell))
    is_named = _TOTAL.fullmatch(first) or (lacks_input and _AMOUNT.fullmatch(first))
    return bool(is_named) and all(_AMOUNT.fullmatch(cell) for cell in rest)
