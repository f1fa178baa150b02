"""The commit log: numbered, create-only records that say which files make up the store."""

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


class Log:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.head = 0
        # By table, then by path, in the order committed.
        self.live: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        self.superseded: dict[str, datetime] = {}
        self.last_change: dict[tuple[str, str], int] = {}
        self._table_of: dict[str, str] = {}
        newest = max((int(path.stem) for path in folder.glob("[0-9]*.json")), default=0)
        self.catch_up()
        if self.head < newest:
            raise ReguaError(
                f"{self._record(self.head + 1)} is missing, though later records exist. "
                "Restore it from a backup."
            )

    def catch_up(self) -> None:
        while True:
            path = self._record(self.head + 1)
            try:
                record = json.loads(path.read_bytes())
            except FileNotFoundError:
                return
            except ValueError:
                raise ReguaError(f"{path} is damaged. Restore it from a backup.") from None
            if record["format"] > FORMAT:
                raise ReguaError(
                    f"{self._folder.parent} is in store format {record['format']}, and this "
                    f"Regua reads up to {FORMAT}. Upgrade Regua."
                )
            self._apply(record)

    def append(self, added: Iterable[StoredFile], superseded: Iterable[StoredFile]) -> bool:
        """False if another writer took the next number first."""
        record = {
            "format": FORMAT,
            "time": clock.now().isoformat(),
            "added": [asdict(file) for file in added],
            "superseded": [file.path for file in superseded],
        }
        return disk.create(self._record(self.head + 1), json.dumps(record))

    def _record(self, number: int) -> Path:
        return self._folder / f"{number:012d}.json"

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
