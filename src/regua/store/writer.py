"""Streams rows into one Parquet file."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from regua.common.values import from_json, to_json
from regua.store.log import StoredFile
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.store.storage import Blob, Storage, checksum, in_split

_GROUP_BYTES = 4 << 20
_BUFFER_ROWS = 256
_PAGE_ROWS = 1 << 20  # Arrow's own 20,000 makes DuckDB's scans a fifth slower.

Rows: TypeAlias = pa.Table | pa.RecordBatch | pa.RecordBatchReader | Iterable[Mapping[str, Any]]


class Writer:
    """One new file of a table. A column or a key that the table does not declare raises."""

    def __init__(
        self,
        storage: Storage,
        table: Table,
        suite: str,
        heldout: bool,
        keys: dict[str, Any],
        *,
        path: str | None = None,
        group_bytes: int = _GROUP_BYTES,
    ) -> None:
        self.keys = keys
        self._storage, self._table, self._suite, self._heldout = storage, table, suite, heldout
        name = f"tables/{table.name}/{suite}/{uuid.uuid4().hex}.parquet"
        self._path, self._most_bytes = path or in_split(name, heldout), group_bytes
        self._local = storage.local(self._path)
        self._parquet = pq.ParquetWriter(
            self._local, table.schema, compression="zstd", max_rows_per_page=_PAGE_ROWS
        )
        self._constants = {"suite": suite, **keys}
        self._varying = pa.struct([f for f in table.schema if f.name not in self._constants])
        self._buffer: list[Mapping[str, Any]] = []
        self._group: list[pa.Table] = []
        self._group_bytes = self._rows = 0
        self._file: StoredFile | None = None

    def add(self, row: Mapping[str, Any]) -> None:
        self._table.check_row(row)
        self._buffer.append(row)
        if len(self._buffer) >= _BUFFER_ROWS:
            self._drain()

    def extend(self, rows: Rows) -> None:
        if isinstance(rows, pa.Table | pa.RecordBatch):
            self._drain()
            self._append(rows)
        elif isinstance(rows, pa.RecordBatchReader):
            for batch in rows:
                self.extend(batch)
        else:
            for row in rows:
                self.add(row)

    def close(self) -> Selection:
        """The finished file. It can be read, and validated, before it is committed."""
        if self._file is None:
            self._table.check_keys(keys := from_json(to_json(self.keys)))
            self._drain()
            self._write_group()
            self._parquet.close()
            self._storage.keep(self._path)
            with self._local.open("rb") as stream:
                sha256, size = checksum(stream), stream.tell()
            self._file = StoredFile(
                path=self._path,
                table=self._table.name,
                suite=self._suite,
                heldout=self._heldout,
                keys=keys,
                rows=self._rows,
                sha256=sha256,
                blob=Blob(self._path, self._table.layout, self._rows, size, sha256),
            )
        return Selection(self._storage, self._table, (self._file,))

    def discard(self) -> None:
        with suppress(OSError):  # No record names it, so at worst it is a leftover.
            self._storage.delete([self._path])
        with suppress(OSError):
            self._parquet.close()

    def _drain(self) -> None:
        if self._buffer:
            rows, self._buffer = self._buffer, []
            self._append(pa.Table.from_struct_array(pa.array(rows, self._varying)))

    def _append(self, rows: pa.Table | pa.RecordBatch) -> None:
        columns = [
            pa.repeat(pa.scalar(self._constants[field.name], field.type), len(rows))
            if field.name in self._constants
            else rows[field.name].cast(field.type)
            for field in self._table.schema
        ]
        self._group.append(pa.table(columns, schema=self._table.schema))
        self._rows += len(rows)
        self._group_bytes += self._group[-1].nbytes
        if self._group_bytes >= self._most_bytes:
            self._write_group()

    def _write_group(self) -> None:
        if self._group:
            self._parquet.write_table(pa.concat_tables(self._group))
        self._group, self._group_bytes = [], 0
