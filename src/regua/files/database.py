"""A read-only connection to a team's own database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regua import secrets
from regua.errors import InputError, ReguaError
from regua.files.text import read_text

_CONNECT_SECONDS = 20


@contextmanager
def connect_read_only(address: str, folder: Path, zone: str = "UTC") -> Iterator[Any]:
    """Nothing is ever committed. PostgreSQL and SQLite also refuse to write."""
    import sqlalchemy  # It is slow to import, and most suites have no database.

    shown, options = secrets.public_url(address), {}
    try:
        url = sqlalchemy.make_url(secrets.expand(address).replace("postgres://", "postgresql://"))
        if url.get_backend_name() == "sqlite":
            if not (path := folder / (url.database or "")).is_file():
                raise InputError(f'There is no database "{url.database}" in {folder}.')
            uri = {"mode": "ro", "uri": "true"}
            url = url.set(database=f"file:{quote(str(path))}", query=uri)
        elif url.get_driver_name().startswith("psycopg"):
            options = {"connect_timeout": _CONNECT_SECONDS}
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)
        connection = engine.connect()
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{shown} is not a SQLAlchemy URL, like postgresql://host/name.") from None
    except ImportError as error:
        raise InputError(f"{shown} needs a driver. Install {error.name}.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise ReguaError(f"{shown} cannot be reached: {first_line(error)}.") from None
    with connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
            # So that a bound time means the same beside columns with a zone and without one.
            setting = sqlalchemy.text("SELECT set_config('TimeZone', :zone, true)")
            connection.execute(setting, {"zone": zone})
        yield connection


def first_line(error: Exception) -> str:
    """The later lines of a database's error quote parameters and rows."""
    text = str(getattr(error, "orig", None) or error)
    return secrets.Scrubber().error(text.partition("\n")[0].rstrip("."))[:300]


def load_sqlite(path: Path) -> sqlite3.Connection:
    """A private copy in memory of a SQLite file, or of what a .sql script makes."""
    database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    try:
        if path.suffix.lower() == ".sql":
            database.executescript(read_text(path))
        else:
            with closing(sqlite3.connect(f"file:{quote(str(path))}?mode=ro", uri=True)) as source:
                source.backup(database)
    except sqlite3.Error as error:
        raise InputError(f"{path.name} cannot be loaded as SQLite: {error}.") from None
    return database
