"""The DuckDB files that analysts open, and the same views for `regua sql`."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from regua.errors import InputError
from regua.store import disk
from regua.store.store import Store, connect
from regua.store.transaction import HELDOUT_FOLDER
from regua.store.views import VIEWS, Visible
from regua.values import digest

CATALOG = "evals.duckdb"
# DuckDB runs PIVOT as a CREATE and a SELECT.
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.CREATE)


def catalog_path(store: Store, *, heldout: bool = False) -> Path:
    return (store.root / HELDOUT_FOLDER if heldout else store.root) / CATALOG


def refresh_catalogs(store: Store) -> None:
    """Replaces each catalog whose views are out of date. An open connection keeps the old one."""
    with store.lock("catalog"):
        snapshot = store.snapshot()
        for heldout in (False, True):
            path = catalog_path(store, heldout=heldout)
            if heldout and not os.access(path.parent, os.W_OK | os.X_OK):
                continue  # A reviewer may be kept out. The next run brings it up to date.
            script = _script(Visible(snapshot, heldout=heldout), heldout)
            # Opening the catalog to see what it holds could be blocked by an analyst.
            stamp, current = path.with_name(".catalog"), digest(script)
            if not (path.exists() and stamp.exists() and stamp.read_text() == current):
                stamp.unlink(missing_ok=True)
                _replace(path, script)
                stamp.write_text(current)
        (store.root / ".home").write_text(str(store.root))


def catalog_has_moved(store: Store) -> bool:
    """Views hold absolute paths, so a store that was moved or copied needs new catalogs."""
    home = store.root / ".home"
    return not store.is_empty and (not home.exists() or home.read_text() != str(store.root))


@contextmanager
def open_views(store: Store, *, heldout: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    """The views as of now, in a database that can reach no file but theirs."""
    visible = Visible(store.snapshot(), heldout=heldout)
    paths = sorted({path for view in VIEWS for path in visible.all(view.table).paths})
    with connect(temp_directory="") as database:
        database.execute(_script(visible, heldout))
        database.execute("SET allowed_paths = $1", [paths + [glob.escape(path) for path in paths]])
        database.execute("SET enable_external_access = false; SET lock_configuration = true")
        yield database


def run_query(database: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyConnection:
    statements = database.extract_statements(query)
    if not statements or any(statement.type not in _READING for statement in statements):
        raise InputError("regua sql only reads. Give it a SELECT, or SHOW ALL TABLES.")
    return database.execute(query)


def _script(visible: Visible, heldout: bool) -> str:
    views = (view for view in VIEWS if heldout or not view.heldout_only)
    statements = (statement for view in views for statement in view.statements(visible))
    return ";\n".join(["BEGIN", "CREATE SCHEMA history", *statements, "COMMIT"])


def _replace(path: Path, script: str) -> None:
    draft = disk.draft_of(path)
    try:
        # Without this, DuckDB 1.x clients cannot open the file.
        with connect(str(draft), storage_compatibility_version="v1.0.0") as database:
            database.execute(script)
            database.execute("CHECKPOINT")  # Closing does it too, but says nothing if it fails.
        # A client that wrote to the catalog would leave a log that breaks its replacement.
        draft.chmod(0o444)
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
        draft.replace(path)
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise OSError(f"{path} could not be written: {str(error).rsplit(': ', 1)[-1]}") from None
    finally:
        draft.unlink(missing_ok=True)
        draft.with_name(f"{draft.name}.wal").unlink(missing_ok=True)
