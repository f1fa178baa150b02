"""What `Project` and its groups of commands share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from regua.api.progress import PrintedProgress

if TYPE_CHECKING:
    from regua.store.store import Store
    from regua.suite.model import Suite
    from regua.suite.project import ProjectFolder


class Commands:
    def __init__(self, folder: "ProjectFolder", progress: bool) -> None:
        self._folder, self._shows_progress = folder, progress

    def _progress(self) -> PrintedProgress:
        return PrintedProgress(is_shown=self._shows_progress)

    @contextmanager
    def _store(self) -> Iterator["Store"]:
        from regua.app.catalogs import open_store
        from regua.common.isolation.parent import retire_processes

        try:
            with open_store(self._folder) as store:
                yield store
        finally:
            retire_processes()  # As when a command ends: the next call imports the code anew.

    @contextmanager
    def _suite(self, name: str) -> Iterator[tuple["Store", "Suite"]]:
        suite = self._folder.suite(name)
        with self._store() as store:
            yield store, suite


def names(given: "str | Iterable[str] | None") -> list[str]:
    """One name alone is not taken for its letters."""
    return [given] if isinstance(given, str) else list(given or ())
