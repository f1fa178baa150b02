"""Writes one split of a version as a file that a source can read back."""

import csv
import io
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from regua.common.values import as_structure, as_text, to_json
from regua.files.cells import inert
from regua.ingest.versions.published import StoredCases, expected_of
from regua.store.attachments import Attachments

FORMATS = ("jsonl", "csv", "parquet")
_COLUMNS = [
    "id",
    "input",
    "context",
    "expected",
    "failure_mode",
    "group",
    "origin",
    "metadata",
    "checks",
]


def export_cases(
    cases: StoredCases, attachments: Attachments, format: str, stream: IO[bytes]
) -> None:
    """Attachments are written as data URLs, in a column that only a set with some has."""
    has_some = cases.arrow("attachments")["attachments"].null_count < len(cases.arrow())
    columns, records = _COLUMNS + ["attachments"] * has_some, _records(cases)
    if has_some:
        each = zip(records, cases, strict=True)
        records = (r | {"attachments": attachments.filled(c.attachments)} for r, (_, c) in each)
    if format == "jsonl":
        stream.writelines(f"{to_json(record)}\n".encode() for record in records)
        return
    texts = (
        {name: None if value is None else as_text(value) for name, value in record.items()}
        for record in records
    )
    if format == "parquet":
        schema = pa.schema([(name, pa.string()) for name in columns])
        pq.write_table(pa.Table.from_pylist(list(texts), schema), stream)
        return
    # Without the byte-order mark, Excel reads accents wrongly.
    text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([inert(cell or "") for cell in record.values()] for record in texts)
    text.flush()
    text.detach()


def _records(cases: StoredCases) -> Iterator[dict[str, Any]]:
    stored = ["input", "context", "metadata", "expected", "expected_is_json", "failure_mode"]
    for row in cases.rows(*stored, "family_id", "origin", "checks"):
        case = cases.case(row)
        values = [row["case_id"], case.input, case.context, expected_of(row), row["failure_mode"]]
        yield dict(
            zip(
                _COLUMNS,
                [
                    *values,
                    row["family_id"],
                    row["origin"],
                    case.metadata,
                    as_structure(row["checks"]),
                ],
                strict=True,
            )
        )
