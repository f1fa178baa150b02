"""Feedback in a database."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import field_validator

from regua import secrets
from regua.errors import InputError, ReguaError
from regua.files.database import connect_read_only, first_line
from regua.files.rows import Columns, Reject, Row
from regua.settings import Text
from regua.sources.base import Part, Source, bounds

_BOUND = re.compile(r"(?<![:\w]):(start|end)(?:_epoch)?\b(:?)")
_FETCH_ROWS = 1000


class SqlSource(Source):
    sql: Text
    query: Text

    @property
    def default_name(self) -> str:
        return secrets.public_url(self.sql)

    def parts(self, folder: Path, days: Sequence[date]) -> Iterator[Part]:
        with connect_read_only(self.sql, folder, self.timezone.key) as connection:
            if not _BOUND.search(self.query):
                yield Part("rows", None, partial(self._read, connection, None))
                return
            for day in days:
                yield Part.of_day(day, partial(self._read, connection, day))

    def _read(self, connection: Any, day: date | None, columns: Columns) -> Iterator[Row | Reject]:
        import sqlalchemy

        values: dict[str, Any] = {}
        for name, moment in zip(("start", "end"), bounds(day), strict=True) if day else ():
            local = moment.astimezone(self.timezone).replace(tzinfo=None)
            values[name] = _as_text(local) if connection.dialect.name == "sqlite" else local
            values[f"{name}_epoch"] = int(moment.timestamp())
        options = {"stream_results": True, "yield_per": _FETCH_ROWS}
        with (
            self._explained(),
            connection.execute(
                sqlalchemy.text(self.query), values, execution_options=options
            ) as result,
        ):
            names = list(result.keys())
            columns.check_header(f"The query of {self.label}", names)
            for number, row in enumerate(result, start=1):
                yield columns.row(number, dict(zip(names, row, strict=True)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except SQLAlchemyError as error:
            kind = ReguaError if getattr(error, "connection_invalidated", False) else InputError
            cause = first_line(error)
            raise kind(f"The query of {self.label} failed: {cause}. Nothing was stored.") from None

    @field_validator("query")
    @classmethod
    def _has_both_bounds(cls, query: str) -> str:
        found = _BOUND.findall(query)
        if len({name for name, _ in found}) == 1:
            raise ValueError("use both bounds, as in: created_at >= :start AND created_at < :end")
        if any(cast for _, cast in found):
            raise ValueError("write CAST(:start AS date), since :start::date cannot be bound")
        return query


def _as_text(moment: datetime) -> str:
    """SQLite compares times as text, and a bare date sorts before every spelling of its times."""
    return moment.date().isoformat() if moment.time() == time.min else moment.isoformat(" ")
