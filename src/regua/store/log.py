"""The commit log: numbered, create-only records that say which files make up the store."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from regua import clock
from regua.errors import ReguaError
from regua.store import disk

FORMAT = 1
_LOST = "is missing, though later records exist"


@dataclass(frozen=True)
class StoredFile:
    path: str
    table: str
    suite: str
    heldout: bool
    keys: dict[str, Any]
    """What all its rows have in common. Readers choose files by these, without opening them."""
    layout: str
    rows: int
    size: int
    sha256: str


_FIELDS = [field.name for field in fields(StoredFile)]


class _DamagedRecordError(ReguaError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}. Restore it from a backup.")
        self.problem = problem


class Log:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.head = 0
        # By table, then by path, in the order committed.
        self.live: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        self.superseded: dict[str, datetime] = {}
        self.last_change: dict[tuple[str, str], int] = {}
        self._table_of: dict[str, str] = {}
        newest = _newest(folder)
        self.catch_up()
        if self.head < newest:
            raise _DamagedRecordError(_path(folder, self.head + 1), _LOST)

    def catch_up(self) -> None:
        while record := _read(_path(self._folder, self.head + 1)):
            self._apply(record)

    def append(self, added: Iterable[StoredFile], superseded: Iterable[StoredFile]) -> bool:
        """False if another writer took the next number first."""
        record = {
            "format": FORMAT,
            "time": clock.now().isoformat(),
            "added": [asdict(file) for file in added],
            "superseded": [file.path for file in superseded],
        }
        text = json.dumps(record | {"sha256": _checksum(record)})
        return disk.create(_path(self._folder, self.head + 1), text)

    def _apply(self, record: dict[str, Any]) -> None:
        self.head += 1
        for path in record["superseded"]:
            file = self.live[self._table_of.pop(path)].pop(path)
            self.superseded[path] = datetime.fromisoformat(record["time"])
            self.last_change[file.table, file.suite] = self.head
        for entry in record["added"]:
            file = StoredFile(*(entry[name] for name in _FIELDS))
            self.live[file.table][file.path] = file
            self._table_of[file.path] = file.table
            self.last_change[file.table, file.suite] = self.head


def check_records(folder: Path) -> tuple[int, dict[str, str]]:
    """How many records there should be, and what is wrong with any, by file name."""
    newest, problems = _newest(folder), {}
    for path in (_path(folder, number) for number in range(1, newest + 1)):
        try:
            if not _read(path):
                problems[path.name] = _LOST
        except _DamagedRecordError as error:
            problems[path.name] = error.problem
    return newest, problems


def _path(folder: Path, number: int) -> Path:
    return folder / f"{number:012d}.json"


def _newest(folder: Path) -> int:
    return max((int(path.stem) for path in folder.glob("[0-9]" * 12 + ".json")), default=0)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise ReguaError(
                f"{path.parent.parent} is in store format {record['format']}, and this "
                f"Regua reads up to {FORMAT}. Upgrade Regua."
            )
        # Its keys say which day and version a score is of, so a changed one would be believed.
        if record.pop("sha256") == _checksum(record):
            return record
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        pass
    raise _DamagedRecordError(path, "is damaged")


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
