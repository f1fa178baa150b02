"""Checks that the model's query gives the same rows as a reference query."""

import re
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from regua.calls.questions import unfenced
from regua.common.isolation.files import file_digest
from regua.common.settings import ExistingFile, Text
from regua.common.templates import TRIAL_NAMES, Template
from regua.kinds.checks.base import CheckError, Finding, Trial, UnusableAnswerError
from regua.kinds.checks.fixture import Fixture, QueryError, Rows
from regua.kinds.checks.text import TextCheck

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_ORDER = re.compile(r"[()]|\border\s+by\b", re.IGNORECASE)


class Sql(TextCheck):
    """Runs the answer and a reference query on one database, and compares their rows."""

    type: Literal["sql"]
    """Passes if the answer is a query that gives the same rows as the reference query."""
    database: ExistingFile = Field(exclude=True)
    """A SQLite file, a `.sql` script for SQLite, or a `.duckdb` file."""
    value: Text = "{{ expected }}"
    """A template for the reference query."""
    timeout: float = Field(5, gt=0, le=600)
    """Seconds for the answer's query. A slower one fails."""
    max_rows: int = Field(10_000, ge=1)
    """The most rows that the answer's query may give."""

    @property
    def reads(self) -> frozenset[str]:
        return self._template.reads

    def code(self) -> Any:
        return file_digest(self.database)

    def prepare(self) -> None:
        _ = self._fixture

    def examine(self, trial: Trial) -> Finding:
        reference = self._template.render(trial.strict_values())
        try:
            width, wanted = self._run(reference)
        except QueryError as error:
            raise CheckError(f"the reference query failed: {error}") from None
        try:
            found_width, found = self._run(self.text(trial))
        except QueryError as error:
            raise UnusableAnswerError(f"the query failed: {error}") from None
        if found_width != width:
            return Finding(False, f"expected {width} columns, got {found_width}")
        for what, extra in (
            ("lacks", Counter(wanted) - Counter(found)),
            ("has", Counter(found) - Counter(wanted)),
        ):
            for row in extra:
                totals = f"{len(found):,} rows against {len(wanted):,}"
                return Finding(False, f"{totals}; it {what} {row!r:.200}")
        if found != wanted and _is_ordered(reference):
            return Finding(False, "the rows are right, but in another order")
        return Finding(True, "it gives the same rows")

    def _run(self, query: str) -> tuple[int, Rows]:
        width, rows = self._fixture.run(unfenced(query), self.timeout, self.max_rows)
        return width, [tuple(map(self._plain, row)) for row in rows]

    def _plain(self, value: Any) -> Any:
        """Sums taken in another order differ in their last digits."""
        if isinstance(value, float | Decimal):
            return int(value) if float(value).is_integer() else float(f"{value:.12g}")
        if isinstance(value, list | dict):
            return repr(value)
        return self.cased(value) if isinstance(value, str) else value

    @cached_property
    def _fixture(self) -> Fixture:
        return Fixture(self.database)

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES)


def _is_ordered(query: str) -> bool:
    """An ORDER BY in a subquery or a window does not order the result."""
    depth = 0
    for token in _ORDER.findall(_QUOTED.sub(" ", query)):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth == 0 and token != ")":
            return True
    return False
