"""Keeps the catalogs that analysts open in step with the store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import duckdb

from regua.store.catalog import refresh_catalogs
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import ProjectFolder


@contextmanager
def open_store(project: ProjectFolder) -> Iterator[Store]:
    """The project's store. Analysts see whatever was committed to it once the block ends."""
    with closing(Store(project.store_location)) as store:
        try:
            yield store
        finally:
            if store.has_unshown_commits:
                show_commits(store)


def show_commits(store: Store) -> None:
    """Raises OSError if a catalog cannot be written. The commits are safe all the same."""
    try:
        refresh_catalogs(store)
    except duckdb.Error as error:
        raise OSError(f"A catalog could not be written: {error}") from None


def refresh_catalog(store: Store, suite: Suite) -> None:
    """For the end of a stage, which leaves many small files. They are packed first."""
    if not store.is_empty:
        store.compact(suite.name)
        show_commits(store)
