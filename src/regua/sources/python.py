"""Feedback from a function in the suite's folder."""

import asyncio
import inspect
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from regua.errors import ReguaError
from regua.files.rows import Columns, Reject, Row
from regua.secrets import Scrubber
from regua.sources.base import Part, Source, bounds
from regua.usercode import FunctionReference, describe, file_digest


class PythonSource(Source):
    """The function takes a day's start and end, and returns or yields its rows."""

    python: FunctionReference

    @property
    def default_name(self) -> str:
        return str(self.python)

    def code(self) -> Any:
        return [file_digest(file) for file in self.python.files()]

    def parts(self, folder: Path, days: Sequence[date]) -> Iterator[Part]:
        return (Part.of_day(day, partial(self._read, day)) for day in days)

    def _read(self, day: date, columns: Columns) -> Iterator[Row | Reject]:
        function = self.python.load()
        try:
            rows = function(*bounds(day))
            rows = asyncio.run(rows) if inspect.iscoroutine(rows) else rows
            if hasattr(rows, "notna"):  # A DataFrame, whose empty cells are of several types.
                rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
            for number, row in enumerate(rows, start=1):
                is_row = isinstance(row, Mapping)
                yield columns.row(number, row) if is_row else Reject(number, "not a mapping")
        except (Exception, SystemExit) as error:
            cause = Scrubber().error(describe(error))[:500]
            raise ReguaError(
                f"{self.python} failed on {day}: {cause}. Nothing was stored."
            ) from None
