"""The commit log: which files make up the store, as its records say one after another."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from regua.common import clock
from regua.store import records
from regua.store.records import CHECKPOINT, RECORD, path_of
from regua.store.storage import Blob, Storage

RECORDS_A_CHECKPOINT = 200


@dataclass(frozen=True)
class StoredFile:
    """Rows that were written together. `path` stays their name after compaction has moved them."""

    path: str
    table: str
    suite: str
    heldout: bool
    keys: dict[str, Any]
    """What all its rows have in common. Readers choose files by these, without opening them."""
    rows: int
    sha256: str
    blob: Blob
    """Where its rows are now: a file of their own, or a pack that they share."""
    offset: int = 0

    @property
    def is_packed(self) -> bool:
        return self.blob.path != self.path


_OF_BLOB = [field.name for field in fields(Blob)]


class Log:
    """This process's reading of the commit records. `catch_up` reads the newer ones."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.head = 0
        # By table, then by path, in the order committed.
        self.live: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        self.blobs: Counter[str] = Counter()
        """How many live files each holds."""
        self.superseded: dict[str, datetime] = {}
        """Blobs that hold none any more, and have yet to be deleted."""
        self.last_change: dict[tuple[str, str], int] = {}
        """Since this log was opened."""
        self._table_of: dict[str, str] = {}
        listed = storage.paths_under("log")
        self._checkpoints = records.numbers_in(listed, CHECKPOINT)
        if self._checkpoints:
            self._restore(path_of(self._checkpoints[-1], CHECKPOINT))
        newest = max(records.numbers_in(listed, RECORD), default=0)
        paths = [path_of(number) for number in range(self.head + 1, newest + 1)]
        for path, data in zip(paths, storage.read_each(paths), strict=True):
            if data is None:
                raise records.DamagedRecordError(storage.address(path), records.LOST)
            self._apply(records.decode(storage, path, data))

    def catch_up(self) -> None:
        while (data := self._storage.read(path := path_of(self.head + 1))) is not None:
            self._apply(records.decode(self._storage, path, data))

    def append(
        self,
        added: Iterable[StoredFile] = (),
        superseded: Iterable[str] = (),
        packed: Mapping[Blob, Sequence[StoredFile]] = {},
        deleted: Iterable[str] = (),
    ) -> bool:
        """False if another writer took the next number first."""
        record = {
            "id": uuid.uuid4().hex,
            "time": clock.now().isoformat(),
            "added": [_entry(file) | vars(file.blob) for file in added],
            "superseded": list(superseded),
            "packed": [
                vars(pack) | {"files": [file.path for file in files]}
                for pack, files in packed.items()
            ],
            "deleted": list(deleted),
        }
        return self._storage.create(path_of(self.head + 1), records.encode(record))

    def checkpoint_if_due(self) -> None:
        """Spares later readers the records so far. Those stay, so it can always be deleted."""
        if self.head - max(self._checkpoints, default=0) >= RECORDS_A_CHECKPOINT:
            self.checkpoint(self._storage)
            older = records.numbers_in(self._storage.paths_under("log"), CHECKPOINT)
            self._storage.delete(path_of(n, CHECKPOINT) for n in older if n < self.head)
            self._checkpoints = [self.head]

    def checkpoint(self, storage: Storage) -> None:
        files = [file for table in self.live.values() for file in table.values()]
        state = {
            "head": self.head,
            "blobs": [vars(blob) for blob in dict.fromkeys(file.blob for file in files)],
            "files": [_entry(f) | {"blob": f.blob.path, "offset": f.offset} for f in files],
            "superseded": {path: since.isoformat() for path, since in self.superseded.items()},
        }
        storage.create(path_of(self.head, CHECKPOINT), records.encode(state))

    def _restore(self, path: str) -> None:
        if (data := self._storage.read(path)) is None:
            return  # A newer one has just taken its place.
        state = records.decode(self._storage, path, data)
        self.head = state["head"]
        blobs = {entry["path"]: _blob(entry) for entry in state["blobs"]}
        for entry in state["files"]:
            self._put(_file(entry, blobs[entry["blob"]], entry["offset"]))
        self.superseded = {p: datetime.fromisoformat(t) for p, t in state["superseded"].items()}

    def _apply(self, record: dict[str, Any]) -> None:
        self.head += 1
        now = datetime.fromisoformat(record["time"])
        for path in record["superseded"]:
            file = self.live[self._table_of.pop(path)].pop(path)
            self._leave(file.blob, now)
            self.last_change[file.table, file.suite] = self.head
        for entry in record["added"]:
            self._put(file := _file(entry, _blob(entry), 0))
            self.last_change[file.table, file.suite] = self.head
        for entry in record["packed"]:
            pack, offset = _blob(entry), 0
            for path in entry["files"]:
                file = self.live[self._table_of[path]][path]
                self._leave(file.blob, now)
                self._put(replace(file, blob=pack, offset=offset))
                offset += file.rows
        for path in record["deleted"]:
            self.superseded.pop(path, None)
        self._storage.forget(record["deleted"])

    def _put(self, file: StoredFile) -> None:
        self.live[file.table][file.path] = file
        self._table_of[file.path] = file.table
        self.blobs[file.blob.path] += 1

    def _leave(self, blob: Blob, now: datetime) -> None:
        self.blobs[blob.path] -= 1
        if not self.blobs[blob.path]:
            del self.blobs[blob.path]
            self.superseded[blob.path] = now


_OF_FILE = ("path", "table", "suite", "heldout", "keys", "rows", "sha256")


def _entry(file: StoredFile) -> dict[str, Any]:
    return {name: getattr(file, name) for name in _OF_FILE}


def _file(entry: dict[str, Any], blob: Blob, offset: int) -> StoredFile:
    values: list[Any] = [*(entry[name] for name in _OF_FILE), blob, offset]
    return StoredFile(*values)


def _blob(entry: dict[str, Any]) -> Blob:
    return Blob(*(entry[name] for name in _OF_BLOB))
