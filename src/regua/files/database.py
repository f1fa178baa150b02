"""A read-only connection to a team's own database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regua.common import secrets
from regua.common.errors import InputError, ReguaError
from regua.files.text import read_text

_CONNECT_SECONDS = 20
# By the name of a dialect, or of a driver's module.
_PACKAGES = {
    "awsathena": "PyAthena",
    "bigquery": "sqlalchemy-bigquery",
    "clickhouse": "clickhouse-sqlalchemy",
    "clickhousedb": "clickhouse-connect",
    "cockroachdb": "sqlalchemy-cockroachdb",
    "databricks": "databricks-sqlalchemy",
    "duckdb": "duckdb-engine",
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
    "trino": "trino",
    "mysql": "mysql-connector-python",
    "MySQLdb": "mysqlclient",
    "psycopg": "regua[postgres]",
    "psycopg2": "psycopg2-binary",
}
# So that a bound time means the same beside columns with a zone and without one.
_SET_ZONE = {
    "postgresql": "SELECT set_config('TimeZone', '{zone}', true)",
    "redshift": "SET timezone TO '{zone}'",
    "duckdb": "SET TimeZone = '{zone}'",
    "snowflake": "ALTER SESSION SET TIMEZONE = '{zone}'",
    "databricks": "SET TIME ZONE '{zone}'",
    # A server knows zones by name only if their tables were loaded.
    **dict.fromkeys(
        ["mysql", "mariadb"],
        """SET time_zone = CASE WHEN '{zone}' = 'UTC' THEN '+00:00'
           WHEN CONVERT_TZ(NOW(), '+00:00', '{zone}') IS NULL THEN @@time_zone ELSE '{zone}' END""",
    ),
}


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
    except sqlalchemy.exc.NoSuchModuleError:
        dialect = url.get_backend_name()
        if dialect in sqlalchemy.dialects.__all__:
            raise InputError(f"{shown} names a driver that SQLAlchemy does not know.") from None
        package = _PACKAGES.get(dialect, f'the package of SQLAlchemy\'s "{dialect}" dialect')
        raise InputError(f"{shown} needs a driver. Install {package}.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{shown} is not a SQLAlchemy URL, like postgresql://host/name.") from None
    except ImportError as error:
        package = _PACKAGES.get(error.name or "", error.name or first_line(error))
        raise InputError(f"{shown} needs a driver. Install {package}.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise ReguaError(f"{shown} cannot be reached: {first_line(error)}.") from None
    with connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
        if setting := _SET_ZONE.get(connection.dialect.name):
            try:
                connection.exec_driver_sql(setting.format(zone=zone))
            except sqlalchemy.exc.SQLAlchemyError as error:
                raise InputError(f"{shown} refused the zone {zone}: {first_line(error)}.") from None
        yield connection


def first_line(error: Exception) -> str:
    """The later lines of a database's error quote parameters and rows."""
    text = str(getattr(error, "orig", None) or error)
    return secrets.Scrubber().error(text).partition("\n")[0].rstrip(".")[:300]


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
