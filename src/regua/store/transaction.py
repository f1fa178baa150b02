"""Write files, then make them all visible with one commit record, or none of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from regua.store.log import Log, StoredFile
from regua.store.packs import fill_pack, pack_writer
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.store.storage import Blob, Storage
from regua.store.writer import Rows, Writer


class ConflictError(Exception):
    """Another writer changed what this transaction read. Read it again and retry."""


class Transaction:
    """Files to add and files to supersede, which are committed together or not at all."""

    def __init__(self, storage: Storage, log: Log, before_writing: Callable[[str], None]) -> None:
        log.catch_up()
        self._before_writing = before_writing
        self._storage, self._log, self._began = storage, log, log.head
        self._writers: list[Writer] = []
        self._packers: list[Writer] = []
        self._packed: dict[Blob, tuple[StoredFile, ...]] = {}
        self._superseded: dict[str, StoredFile] = {}
        self._read: set[tuple[str, str]] = set()

    def depends_on(self, suite: str, *tables: Table) -> None:
        """Makes the commit fail if another writer changes one of these tables first."""
        self._read.update((table.name, suite) for table in tables)

    def writer(self, table: Table, suite: str, *, heldout: bool = False, **keys: Any) -> Writer:
        return self._writer(table, suite, heldout, keys)

    def write(
        self, table: Table, suite: str, rows: Rows, *, heldout: bool = False, **keys: Any
    ) -> Selection:
        writer = self.writer(table, suite, heldout=heldout, **keys)
        writer.extend(rows)
        return writer.close()

    def rewrite(self, one: Selection, batches: Iterable[pa.RecordBatch]) -> None:
        """Puts these rows, under the same keys, in the place of a selection's one file."""
        self._write_as(one, batches, None)
        self.supersede(one)

    def copy(self, one: Selection) -> None:
        """Takes a file of another store, under the same name."""
        self._write_as(one, one.batches(), one.files[0].path)

    def pack(self, members: Selection) -> None:
        self._before_writing(members.files[0].suite)
        self._packers.append(pack_writer(members))
        self._log.catch_up()
        self._require_live(members.files, moved_too=True)  # A purge may have come first.
        self._packed[fill_pack(self._packers[-1], members)] = members.files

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
        return replace(committed, files=(*kept, *mine))

    def commit(self) -> None:
        added = [file for writer in self._writers for file in writer.close().files]
        while added or self._superseded or self._packed:
            self._log.catch_up()
            self._require_live(self._superseded.values(), moved_too=False)
            for files in self._packed.values():
                self._require_live(files, moved_too=True)
            if any(self._log.last_change.get(key, 0) > self._began for key in self._read):
                raise ConflictError
            # From here the record may exist even if we are interrupted, so its files must stay.
            written, self._writers, self._packers = (self._writers, self._packers), [], []
            if self._log.append(added, self._superseded, self._packed):
                return
            self._writers, self._packers = written

    def abandon(self) -> None:
        for writer in self._writers + self._packers:
            writer.discard()

    def _require_live(self, files: Iterable[StoredFile], *, moved_too: bool) -> None:
        for file in files:
            now = self._log.live[file.table].get(file.path)
            if now is None or (moved_too and now.blob != file.blob):
                raise ConflictError

    def _writer(
        self, table: Table, suite: str, heldout: bool, keys: dict[str, Any], path: str | None = None
    ) -> Writer:
        self._before_writing(suite)
        self._writers.append(Writer(self._storage, table, suite, heldout, keys, path=path))
        return self._writers[-1]

    def _write_as(
        self, one: Selection, batches: Iterable[pa.RecordBatch], path: str | None
    ) -> None:
        [file] = one.files
        writer = self._writer(one.table, file.suite, file.heldout, {}, path)
        writer.keys = file.keys
        for batch in batches:
            writer.extend(batch)
        writer.close()
