"""A read-only connection to a team's own database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regua import secrets
from regua.errors import InputError, ReguaError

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
