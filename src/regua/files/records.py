"""Files whose rows name their own fields: JSON, JSON Lines and Parquet."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from regua.common.errors import InputError
from regua.common.values import from_json
from regua.files.document import MAX_CHARS, Document, Placed
from regua.files.rows import MAX_NESTING, Columns, Reject, Row
from regua.files.text import open_text

MAX_JSON_CHARS = 256 << 20
_TOO_DEEP = f"JSON is nested over {MAX_NESTING} deep"


def read_json_lines(stream: IO[bytes], name: str, columns: Columns) -> Iterator[Row | Reject]:
    lines = open_text(stream, name)
    if lines.read(2).strip() in ("[", "[{", "[]"):  # A JSON list, saved under the wrong ending.
        lines.detach()
        stream.seek(0)
        return read_json(stream, name, columns)
    lines.seek(0)
    return _lines(lines, columns)


def read_json(stream: IO[bytes], name: str, columns: Columns) -> Iterator[Row | Reject]:
    """A list of objects, an object that holds one such list, or one object a line."""
    text = open_text(stream, name).read(MAX_JSON_CHARS + 1)
    if len(text) > MAX_JSON_CHARS:
        raise InputError(f"{name} is over {MAX_JSON_CHARS >> 20} MB. Save it as JSON Lines.")
    try:
        document = from_json(text)
    except RecursionError:
        raise InputError(f"{name}: {_TOO_DEEP}.") from None
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{name}:{error.lineno}: this is not JSON: {error.msg}.") from None
        yield from _lines(text.split("\n"), columns)
        return
    if isinstance(document, dict) and not columns.required <= {
        field for field, _, _ in columns.locate(document)
    }:
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else document
    for number, item in enumerate(document if isinstance(document, list) else [document], start=1):
        yield _object(number, item, columns)


def read_yaml(stream: IO[bytes], name: str, columns: Columns) -> Iterator[Row | Reject]:
    """A list of mappings."""
    items = Document(open_text(stream, name).read(MAX_CHARS + 1), name).data or []
    for number, item in enumerate(items if isinstance(items, list) else [items], start=1):
        yield _object(item.line if isinstance(item, Placed) else number, item, columns)


def read_parquet(stream: IO[bytes], name: str, columns: Columns) -> Iterator[Row | Reject]:
    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
        columns.check_header(name, file.schema_arrow.names)
        places = columns.locate(file.schema_arrow.names)
        batches = file.iter_batches(2048, columns=list({column for _, column, _ in places}))
        records = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
        for number, record in enumerate(records, start=1):
            yield columns.row(number, record)
    except pa.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None


def _lines(lines: Iterable[str], columns: Columns) -> Iterator[Row | Reject]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            yield _object(number, from_json(line), columns)
        except RecursionError:
            yield Reject(number, _TOO_DEEP)
        except json.JSONDecodeError as error:
            yield Reject(
                number, f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            )
        except ValueError:
            yield Reject(number, "a number has too many digits")


def _object(place: int, item: Any, columns: Columns) -> Row | Reject:
    return (
        columns.row(place, item) if isinstance(item, dict) else Reject(place, "not a JSON object")
    )
