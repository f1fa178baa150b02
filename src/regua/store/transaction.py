"""Write files, then make them all visible with one commit record, or none of them."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from regua.store import disk
from regua.store.log import Log, StoredFile
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.values import from_json, to_json

HELDOUT_FOLDER = "heldout"
_GROUP_BYTES = 4 << 20
_BUFFER_ROWS = 256

Rows: TypeAlias = pa.Table | pa.RecordBatch | pa.RecordBatchReader | Iterable[Mapping[str, Any]]


class ConflictError(Exception):
    """Another writer changed what this transaction read. Read it again and retry."""


class Writer:
    """Streams rows into one file. A key that is also a column fills that column."""

    def __init__(
        self, root: Path, table: Table, suite: str, heldout: bool, keys: dict[str, Any]
    ) -> None:
        self.keys = keys
        self._root, self._table, self._suite, self._heldout = root, table, suite, heldout
        area = root / HELDOUT_FOLDER if heldout else root
        self._path = area / "tables" / table.name / suite / f"{uuid.uuid4().hex}.parquet"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._parquet = pq.ParquetWriter(self._path, table.schema, compression="zstd")
        self._constants = {"suite": suite, **keys}
        self._varying = pa.schema(f for f in table.schema if f.name not in self._constants)
        self._buffer: list[Mapping[str, Any]] = []
        self._group: list[pa.Table] = []
        self._group_bytes = self._rows = 0
        self._file: StoredFile | None = None

    def add(self, row: Mapping[str, Any]) -> None:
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
            self._drain()
            self._write_group()
            self._parquet.close()
            disk.sync(self._path)
            disk.sync(self._path.parent)
            self._file = StoredFile(
                path=self._path.relative_to(self._root).as_posix(),
                table=self._table.name,
                suite=self._suite,
                heldout=self._heldout,
                keys=from_json(to_json(self.keys)),
                layout=self._table.layout,
                rows=self._rows,
                size=self._path.stat().st_size,
                sha256=disk.checksum(self._path),
            )
        return Selection(self._root, self._table, (self._file,))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self._parquet.close()

    def _drain(self) -> None:
        if self._buffer:
            rows, self._buffer = self._buffer, []
            self._append(pa.Table.from_pylist(rows, schema=self._varying))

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
        if self._group_bytes >= _GROUP_BYTES:
            self._write_group()

    def _write_group(self) -> None:
        if self._group:
            self._parquet.write_table(pa.concat_tables(self._group))
        self._group, self._group_bytes = [], 0


class Transaction:
    def __init__(self, root: Path, log: Log, before_writing: Callable[[str], None]) -> None:
        log.catch_up()
        self._before_writing = before_writing
        self._root, self._log, self._began = root, log, log.head
        self._writers: list[Writer] = []
        self._superseded: dict[str, StoredFile] = {}
        self._read: set[tuple[str, str]] = set()

    def depends_on(self, suite: str, *tables: Table) -> None:
        """Makes the commit fail if another writer changes one of these tables first."""
        self._read.update((table.name, suite) for table in tables)

    def writer(self, table: Table, suite: str, *, heldout: bool = False, **keys: Any) -> Writer:
        self._before_writing(suite)
        self._writers.append(Writer(self._root, table, suite, heldout, keys))
        return self._writers[-1]

    def write(
        self, table: Table, suite: str, rows: Rows, *, heldout: bool = False, **keys: Any
    ) -> Selection:
        writer = self.writer(table, suite, heldout=heldout, **keys)
        writer.extend(rows)
        return writer.close()

    def rewrite(self, one: Selection, batches: Iterable[pa.RecordBatch]) -> None:
        """Puts these rows, under the same keys, in the place of a selection's one file."""
        [file] = one.files
        writer = self.writer(one.table, file.suite, heldout=file.heldout)
        writer.keys = file.keys
        for batch in batches:
            writer.extend(batch)
        writer.close()
        self.supersede(one)

    def supersede(self, selection: Selection) -> None:
        self._superseded.update((file.path, file) for file in selection.files)

    def drop(self, writer: Writer) -> None:
        """Removes a file that was only a step on the way."""
        self._writers.remove(writer)
        writer.discard()

    def preview(self, committed: Selection, suite: str) -> Selection:
        """What a selection of one suite's table will hold once this commits."""
        written = (file for writer in self._writers for file in writer.close().files)
        mine = [f for f in written if (f.table, f.suite) == (committed.table.name, suite)]
        kept = [file for file in committed.files if file.path not in self._superseded]
        return Selection(self._root, committed.table, (*kept, *mine))

    def commit(self) -> None:
        added = [file for writer in self._writers for file in writer.close().files]
        while added or self._superseded:
            self._log.catch_up()
            if any(self._log.last_change.get(key, 0) > self._began for key in self._read) or any(
                path in self._log.superseded for path in self._superseded
            ):
                raise ConflictError
            # From here the record may exist even if we are interrupted, so its files must stay.
            writers, self._writers = self._writers, []
            if self._log.append(added, self._superseded.values()):
                return
            self._writers = writers

    def abandon(self) -> None:
        for writer in self._writers:
            writer.discard()
