"""Some of a table's files, and the ways to read them."""

import glob
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regua.store.log import StoredFile
from regua.store.schema import Table
from regua.store.storage import Blob, Storage

BATCH_ROWS = 2048
_SMALL_BYTES = 1 << 15
OFFSET = "file_offset"
"""A pack's own column: where in it the file that this row belongs to begins."""


def quoted(text: str) -> str:
    """Text as a SQL literal."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Selection:
    """Some committed files of one table. They never change, so it reads the same each time."""

    storage: Storage
    table: Table
    files: tuple[StoredFile, ...]
    """In the order committed."""
    passed_over: tuple[StoredFile, ...] = ()
    """Files that `where` left out. A query is faster if it can name those instead."""

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def n_rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def blobs(self) -> list[Blob]:
        return list(dict.fromkeys(file.blob for file in self.files))

    def singles(self) -> Iterator["Selection"]:
        return (replace(self, files=(file,)) for file in self.files)

    def where(self, wanted: Callable[[StoredFile], object]) -> "Selection":
        kept: list[StoredFile] = []
        passed_over = list(self.passed_over)
        for file in self.files:
            (kept if wanted(file) else passed_over).append(file)
        return replace(self, files=tuple(kept), passed_over=tuple(passed_over))

    def last(self) -> "Selection":
        return replace(self, files=self.files[-1:])

    def batches(self, columns: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        schema = self._schema(columns)
        files = _stretches(self.files)
        for file, path in zip(files, self.storage.fetch([f.blob for f in files]), strict=True):
            for batch in _batches(self.table, file, path, tuple(schema.names)):
                stored = set(batch.schema.names)
                yield pa.record_batch(
                    [
                        batch[field.name]
                        if field.name in stored
                        else pa.nulls(len(batch), field.type)
                        for field in schema
                    ],
                    schema=schema,
                )

    def arrow(self, columns: Sequence[str] = ()) -> pa.Table:
        return pa.Table.from_batches(self.batches(columns), self._schema(columns))

    def rows(self, columns: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        for batch in self.batches(columns):
            yield from batch.to_pylist()

    def rows_about(
        self, case_ids: Iterable[str], columns: Sequence[str] = ()
    ) -> Iterator[dict[str, Any]]:
        wanted = pa.array(case_ids, pa.string())
        for batch in self.batches(columns):
            yield from batch.filter(pc.is_in(batch["case_id"], wanted)).to_pylist()

    def lookup(
        self, key: str, wanted: pa.Table, columns: Sequence[str]
    ) -> Iterator[tuple[pa.RecordBatch, pa.Table]]:
        """Our rows, whose `key` is unique, beside the wanted rows that have it, a batch at a time.

        Joining in DuckDB would hold several times the size of the long columns in memory.
        """
        places = pc.index_in(wanted[key], self.arrow([key])[key]).fill_null(-1).to_numpy()
        order = np.argsort(places, kind="stable")
        places, done = places[order], 0
        for batch in self.batches(columns):
            first, last = np.searchsorted(places, [done, done + len(batch)])
            yield batch.take(places[first:last] - done), wanted.take(order[first:last])
            done += len(batch)

    def sql(self, *, in_place: bool = False) -> str:
        """A subquery with the table's present columns, whichever its files were written with.

        It reads copies on this machine, or with `in_place` the store's own addresses.
        """
        by_blob = defaultdict(list)
        for file in self.files:
            if file.rows:
                by_blob[file.blob].append(file)
        blobs = list(by_blob)
        paths = (
            [self.storage.address(blob.path) for blob in blobs]
            if in_place
            else self.storage.fetch(blobs)
        )
        alike = defaultdict(list)
        for (blob, files), path in zip(by_blob.items(), paths, strict=True):
            columns = f"* EXCLUDE ({OFFSET})" if files[0].is_packed else "*"
            is_whole = sum(file.rows for file in files) == blob.rows
            condition = "" if is_whole else f" WHERE {_only(files, self.passed_over)}"
            alike[blob.layout, columns, condition].append(quoted(glob.escape(path)))
        # Hive partitioning would read a folder named a=1 above the store as a column.
        reads = [
            f"SELECT {columns} FROM read_parquet([{', '.join(its)}], hive_partitioning = false)"
            + condition
            for (_, columns, condition), its in alike.items()
        ]
        if all(blob.layout != self.table.layout for blob in blobs):
            nulls = (
                f'NULL::{column.type.replace("JSON", "VARCHAR")} AS "{column.name}"'
                for column in self.table.columns
            )
            reads.insert(0, f"SELECT {', '.join(nulls)} WHERE false")
        return f"({' UNION ALL BY NAME '.join(reads)})"

    def _schema(self, columns: Sequence[str]) -> pa.Schema:
        schema = self.table.schema
        return pa.schema([schema.field(name) for name in columns]) if columns else schema


def _only(files: list[StoredFile], passed_over: Sequence[StoredFile]) -> str:
    """The condition on a pack's rows that keeps those of these files."""
    pack, wanted = files[0].blob, {file.offset: file.rows for file in files}
    others = {
        file.offset: file.rows
        for file in passed_over
        if file.blob.path == pack.path and file.rows and file.offset not in wanted
    }
    if len(others) < len(wanted) and sum((wanted | others).values()) == pack.rows:
        return f"{OFFSET} NOT IN ({', '.join(map(str, others))})"
    # The range is what lets DuckDB skip row groups.
    listed = ", ".join(map(str, wanted))
    return f"{OFFSET} BETWEEN {min(wanted)} AND {max(wanted)} AND {OFFSET} IN ({listed})"


def _stretches(files: Sequence[StoredFile]) -> list[StoredFile]:
    """Files that follow each other in a pack are read as one."""
    joined: list[StoredFile] = []
    for file in files:
        last = joined[-1] if joined else None
        if (
            last
            and file.is_packed
            and (last.blob, last.offset + last.rows) == (file.blob, file.offset)
        ):
            joined[-1] = replace(last, rows=last.rows + file.rows)
        else:
            joined.append(file)
    return joined


def _batches(
    table: Table, file: StoredFile, path: str, names: tuple[str, ...]
) -> Iterator[pa.RecordBatch]:
    """A row group is limited in bytes, so going by them bounds a batch of long answers."""
    if file.is_packed:
        start = 0
        for group, size in enumerate(_group_sizes(path)):
            first, end = max(file.offset - start, 0), min(file.offset + file.rows - start, size)
            if first < end:
                yield from _group(path, group, names)[first:end].to_batches(BATCH_ROWS)
            start += size
        return
    if file.rows == 1 and table.is_packed and not table.erased and file.blob.size <= _SMALL_BYTES:
        whole = _small_file(path)
        yield from whole.select(_among(names, whole.schema)).to_batches()
        return
    with pq.ParquetFile(path, pre_buffer=False) as parquet:
        stored = _among(names, parquet.schema_arrow)
        for group in range(parquet.num_row_groups):
            yield from parquet.iter_batches(BATCH_ROWS, [group], stored, use_threads=False)


def _among(names: Sequence[str], schema: pa.Schema) -> list[str]:
    stored = set(schema.names)
    return [name for name in names if name in stored]


@lru_cache(512)
def _small_file(path: str) -> pa.Table:
    """A run's record, totals and spend are read many times, and a stored file never changes."""
    with pq.ParquetFile(path, pre_buffer=False) as parquet:
        return parquet.read(use_threads=False)


@lru_cache(64)
def _group_sizes(path: str) -> list[int]:
    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


@lru_cache(2)
def _group(path: str, group: int, names: tuple[str, ...]) -> pa.Table:
    """A pack's small files are mostly read one after another, from the same row group."""
    with pq.ParquetFile(path, pre_buffer=False) as parquet:
        stored = _among(names, parquet.schema_arrow)
        return parquet.read_row_group(group, stored, use_threads=False)
