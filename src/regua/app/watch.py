"""Waits for a file of a suite to be saved."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from regua.app.catalogs import show_commits
from regua.common.errors import InputError
from regua.common.isolation.parent import retire_processes
from regua.common.usercode import Module
from regua.kinds.candidates.opaque import OpaqueCandidate
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import SUITE_FILE

_POLL_SECONDS = 0.2
_MOST_OF_THE_TIME = 0.02
"""A folder with many files is looked at less often."""
_CATALOG_AFTER_SECONDS = 60
_SCRATCH = ("~", ".swp", ".swx", ".tmp", ".pyc", "#")

Stamps = dict[Path, tuple[int, int]]


class Watcher:
    """Watches the suite's folder, and whatever the suite names outside it.

    It polls, since change events are lost on network drives and in mounted containers.
    """

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder.resolve()
        self._named = {self._folder / SUITE_FILE}
        self._seen, self._is_whole = self._stamps(), False

    def follow(self, suite: Suite) -> None:
        """Call it with each suite that loads, before it is tried."""
        self._is_whole = self._loads(lambda: suite)
        self._seen = self._stamps() | self._seen

    def is_named(self, path: Path) -> bool:
        return path in self._named

    def wait(self, load: Callable[[], Suite]) -> list[Path]:
        """The files that were saved. What changed during the try counts only if the suite names
        it: a candidate that writes a log would otherwise be tried for ever.

        A suite that does not load may name a file that is not there yet, so it is loaded again.
        """
        now, began = self._stamps(), time.monotonic()
        before = {path: stamp for path, stamp in now.items() if path not in self._named}
        before |= {path: stamp for path, stamp in self._seen.items() if path in self._named}
        pause, last, is_broken = _POLL_SECONDS, before, not self._is_whole
        self._is_whole = False
        while now == before or now != last:  # An editor may save in several steps.
            time.sleep(pause)
            if (
                self._store.has_unshown_commits
                and time.monotonic() > began + _CATALOG_AFTER_SECONDS
            ):
                show_commits(self._store)
            started = time.process_time()
            is_broken = is_broken and not self._loads(load)
            last, now = now, self._stamps()
            pause = max(_POLL_SECONDS, (time.process_time() - started) / _MOST_OF_THE_TIME)
        self._seen = now
        saved = sorted({path for path, _ in before.items() ^ now.items()})
        if saved != [self._folder / SUITE_FILE]:
            retire_processes()
        return saved

    def _loads(self, load: Callable[[], Suite]) -> bool:
        with suppress(InputError, OSError):
            self._named |= {path.resolve() for path in _named_files(load())}
            return True
        return False

    def _stamps(self) -> Stamps:
        stamps = {}
        for path in (*self._named, *self._in_folder()):
            with suppress(OSError):
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size
        return stamps

    def _in_folder(self) -> Iterator[Path]:
        for top, folders, files in os.walk(self._folder):
            folders[:] = [
                name
                for name in folders
                if not name.startswith((".", "__pycache__"))
                and str(Path(top, name)) != self._store.location
            ]
            yield from (Path(top, n) for n in files if n[0] != "." and not n.endswith(_SCRATCH))


def _named_files(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Module):
        yield from value.files()
    elif isinstance(value, BaseModel):
        yield from value.files() if isinstance(value, OpaqueCandidate) else ()
        yield from _named_files([own for name, own in value if name != "sources"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_files(item)
