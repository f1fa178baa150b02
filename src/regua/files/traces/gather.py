"""Gathers spans into traces, however they are ordered and however many there are."""

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any, Literal

from regua.files.rows import BadValueError, Reject, Row
from regua.files.times import AmbiguousDateError
from regua.files.traces import langfuse, litellm, otel
from regua.files.traces.spans import Span, to_record

Format = Literal["langfuse", "otel", "litellm"]
_READERS = {"langfuse": langfuse.read_spans, "otel": otel.read_spans, "litellm": litellm.read_spans}
# What reading a record of some other shape raises.
MISSHAPEN = (
    LookupError,
    AttributeError,
    TypeError,
    ValueError,
    RecursionError,
    BadValueError,
    AmbiguousDateError,
)


def read_traces(
    rows: Iterable[Row | Reject], format: Format, complete: Callable[[list[Span]], list[Span]]
) -> Iterator[tuple[int, dict[str, Any]] | Reject]:
    """Each trace's place and record. `complete` may add to its spans, or return none to drop it."""
    reason = f'it does not have the shape of "format: {format}"'
    # A database with no name is private, and goes to disk only when it outgrows memory.
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE spans (trace TEXT, id TEXT, place INTEGER, span BLOB)")
        for row in rows:
            if isinstance(row, Reject):
                yield row
                continue
            try:
                spans = list(_READERS[format](row.values))
                entries = [
                    (ascii(s.trace_id), ascii(s.id), row.place, pickle.dumps(s)) for s in spans
                ]
            except MISSHAPEN:
                yield Reject(row.place, reason)
            else:
                spool.executemany("INSERT INTO spans VALUES (?, ?, ?, ?)", entries)
        ordered = spool.execute("SELECT trace, id, place, span FROM spans ORDER BY trace, rowid")
        for _, group in groupby(ordered, lambda entry: entry[0]):
            entries = list({entry[1]: entry for entry in group}.values())
            if spans := complete([pickle.loads(entry[3]) for entry in entries]):
                try:
                    yield entries[0][2], to_record(spans)
                except BadValueError as error:
                    yield Reject(entries[0][2], str(error))
                except MISSHAPEN:
                    yield Reject(entries[0][2], reason)
