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


def export_cases(cases: StoredCases, format: str, stream: IO[bytes]) -> None:
    if format == "jsonl":
        stream.writelines(f"{to_json(record)}\n".encode() for record in _records(cases))
        return
    texts = (
        {name: None if value is None else as_text(value) for name, value in record.items()}
        for record in _records(cases)
    )
    if format == "parquet":
        schema = pa.schema([(name, pa.string()) for name in _COLUMNS])
        pq.write_table(pa.Table.from_pylist(list(texts), schema), stream)
        return
    # Without the byte-order mark, Excel reads accents wrongly.
    text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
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
