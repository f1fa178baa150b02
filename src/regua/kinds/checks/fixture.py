"""Runs a model's SQL on a fixture database, where it can do no harm."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from regua.common.errors import InputError
from regua.files.database import load_sqlite
from regua.store.store import connect

Rows = list[tuple[Any, ...]]
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_READS |= {sqlite3.SQLITE_RECURSIVE}
_MAX_VALUE_BYTES = 1 << 20
_MAX_RESULT_BYTES = 64 << 20
_SEALED = {"enable_external_access": False, "access_mode": "READ_ONLY", "temp_directory": ""}


class QueryError(Exception):
    pass


class Fixture:
    """A DuckDB file, a SQLite file, or a script that makes a SQLite database."""

    def __init__(self, path: Path) -> None:
        self._database: Any
        if path.suffix.lower() != ".duckdb":
            self._database = load_sqlite(path)
            self._database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
            self._database.execute("PRAGMA temp_store = memory")
            self._database.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY
            )
            return
        try:
            self._database = connect(str(path), memory_limit="512MB", **_SEALED)
        except duckdb.Error as error:
            raise InputError(f"{path.name} cannot be opened: {error}") from None

    def run(self, query: str, seconds: float, max_rows: int) -> tuple[int, Rows]:
        """The number of columns, and the rows."""
        try:
            with self._cursor(query, seconds) as cursor:
                rows, size = [], 0
                for row in iter(cursor.execute(query).fetchone, None):
                    rows.append(row)
                    size += sum(len(value) for value in row if isinstance(value, str | bytes))
                    if len(rows) > max_rows or size > _MAX_RESULT_BYTES:
                        raise QueryError(f"it gives over {max_rows:,} rows, or over 64 MB")
                if not cursor.description:
                    raise QueryError("it is not a query")
                return len(cursor.description), rows
        except (sqlite3.Error, duckdb.Error, ValueError, MemoryError) as error:
            is_late = "interrupt" in str(error).lower()
            cause = f"it ran for over {seconds:g} s" if is_late else str(error).partition("\n")[0]
            raise QueryError(cause) from None

    @contextmanager
    def _cursor(self, query: str, seconds: float) -> Iterator[Any]:
        with closing(self._database.cursor()) as cursor:
            is_duckdb = hasattr(cursor, "extract_statements")
            kinds = [each.type for each in cursor.extract_statements(query)] if is_duckdb else None
            if kinds not in (None, [duckdb.StatementType.SELECT]):
                raise QueryError("it is not one query that only reads")
            alarm = threading.Timer(seconds, (cursor if is_duckdb else self._database).interrupt)
            alarm.start()
            try:
                yield cursor
            finally:
                alarm.cancel()
                alarm.join()
