"""Where an answer is safe between arriving and being committed as Parquet."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from regua.values import to_json

_SYNC_SECONDS = 1.0


class Journal:
    """One JSON record a line.

    A record survives a killed process once `append` returns, and a power cut from the next sync.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = path.stem
        self._descriptor: int | None = None
        self._synced = 0.0

    def append(self, record: dict[str, Any]) -> None:
        if self._descriptor is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        data = (to_json(record) + "\n").encode()
        while data:
            data = data[os.write(self._descriptor, data) :]
        if (now := time.monotonic()) - self._synced > _SYNC_SECONDS:
            os.fsync(self._descriptor)
            self._synced = now

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def records(self) -> Iterator[dict[str, Any]]:
        """Every whole record. One that a crash tore is left out, and so is asked again."""
        try:
            lines = self._path.open("rb")
        except FileNotFoundError:
            return
        with lines:
            for line in lines:
                try:
                    yield json.loads(line)
                except ValueError:
                    continue

    def delete(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)
