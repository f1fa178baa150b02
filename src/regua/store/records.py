"""The files of the commit log: numbered, create-only, and each with a checksum of its own."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from regua.common.errors import ReguaError
from regua.store.storage import Storage

FORMAT = 1
BEGUN = "log/begun"
"""Written before any table, to tell a first commit that was killed from a log that was lost."""
LOST = "is missing, though later records exist"
RECORD, CHECKPOINT = "json", "checkpoint.json"


class DamagedRecordError(ReguaError):
    def __init__(self, address: str, problem: str) -> None:
        advice = "Delete it" if address.endswith(CHECKPOINT) else "Restore it from a backup"
        super().__init__(f"{address} {problem}. {advice}.")
        self.problem = problem


def path_of(number: int, kind: str = RECORD) -> str:
    return f"log/{number:012d}.{kind}"


def numbers_in(paths: Iterable[str], kind: str) -> list[int]:
    pattern = re.compile(rf"log/(\d{{12}})\.{kind}")
    return [int(match[1]) for path in paths if (match := pattern.fullmatch(path))]


def encode(content: dict[str, Any]) -> bytes:
    record = {"format": FORMAT} | content
    return json.dumps(record | {"sha256": _checksum(record)}).encode()


def decode(storage: Storage, path: str, data: bytes) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(data)
        if record["format"] > FORMAT:
            raise ReguaError(
                f"{storage.location} is in store format {record['format']}, and this "
                f"Regua reads up to {FORMAT}. Upgrade Regua."
            )
        # Its keys say which day and version a score is of, so a changed one would be believed.
        if record.pop("sha256") == _checksum(record):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    raise DamagedRecordError(storage.address(path), "is damaged")


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
