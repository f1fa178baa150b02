"""Checks that the ids, citations and numbers in an answer come from somewhere."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import PrivateAttr, ValidationInfo, field_validator, model_validator

from regua.common.errors import InputError
from regua.common.settings import OneOrMore, Settings, Text, folder_of
from regua.common.templates import MissingDataError
from regua.common.values import as_text, leaves
from regua.files.database import connect_read_only, first_line
from regua.files.reader import require_files
from regua.files.rows import Columns, Reject
from regua.kinds.checks.base import Finding, Trial, shown
from regua.kinds.checks.text import TextCheck

# A link; a citation in brackets; capitals and digits, as in PED-123; five digits or more.
_IDS = (
    r"https?://[^\s<>\"')\]]*[^\s<>\"')\].,;:!?]|\[([\w.-]*\d[\w.-]*)\]"
    r"|\b[A-Z]{1,10}-?\d{2,}(?:[-.]?[A-Z\d])*\b|#(\d{3,})\b|(?<![\w.,])\d{5,}\b(?![.,]\d)"
)
# Folded to a hyphen or a comma, these would join two ids, as in a range.
_BETWEEN_IDS = re.compile(r"(?<![A-Z])–|–(?!\d)|[—―，]")


class Lookup(Settings):
    """The values of a file's `column`, or of the first column of a `query`."""

    file: Text | None = None
    """A file of ids."""
    column: Text = "id"
    """The file's column."""
    sql: Text | None = None
    """A SQLAlchemy URL, in place of a file."""
    query: Text | None = None
    """A query whose first column has the ids."""

    _folder: Path = PrivateAttr(Path())

    def stamp(self) -> Any:
        """A database changes by the minute, so only a file's content is part of the check."""
        return (
            [file.digest() for file in require_files(self.file, self._folder)]
            if self.file
            else None
        )

    def values(self) -> set[str]:
        found = self._of_query() if self.sql else self._of_file()
        if not (values := {as_text(value).strip() for value in found if value is not None}):
            raise InputError("its lookup is empty.")
        return values

    def _of_file(self) -> list[Any]:
        values = []
        for file in require_files(self.file or "", self._folder):
            for row in file.rows(
                Columns(
                    {"column": self.column}, frozenset({"column"}), settings={"column": "column"}
                )
            ):
                if isinstance(row, Reject):
                    raise InputError(f"{file.name}:{row.place}: {row.reason}.")
                values.append(row.values.get("column"))
        return values

    def _of_query(self) -> list[Any]:
        import sqlalchemy

        with connect_read_only(self.sql or "", self._folder) as connection:
            try:
                return list(connection.execute(sqlalchemy.text(self.query or "")).scalars())
            except sqlalchemy.exc.SQLAlchemyError as error:
                raise InputError(f"its lookup failed: {first_line(error)}.") from None

    @model_validator(mode="after")
    def _is_one_kind(self, info: ValidationInfo) -> Self:
        self._folder = folder_of(info)
        if bool(self.file) == bool(self.sql) or bool(self.sql) != bool(self.query):
            raise ValueError("a lookup needs file, or both sql and query")
        return self


class Grounded(TextCheck):
    type: Literal["grounded"]
    """Passes if every id in the answer appears, whole, in the context or in a lookup."""
    pattern: Text = _IDS
    """A regular expression for ids. By default they are links, citations such as `[doc-2]`, codes
    such as `PED-123` or `#123`, and numbers of five digits or more."""
    within: Annotated[list[Literal["context", "input"]], OneOrMore] = ["context"]
    """Where an id may be found. Add `input` to accept what the user typed."""
    lookup: Lookup | None = None
    """More ids, from a file or a query. They are read once a run."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self.within)

    def code(self) -> Any:
        return self.lookup and self.lookup.stamp()

    def prepare(self) -> None:
        _ = self._known

    def examine(self, trial: Trial) -> Finding:
        text = self.text(trial)
        text = _BETWEEN_IDS.sub(" ", text) if self.pattern == _IDS else text
        cited = list(dict.fromkeys(filter(None, self.find_all(self.pattern, text))))
        sources = [value for name in self.within if (value := getattr(trial, name)) is not None]
        if cited and not (sources or self.lookup):
            raise MissingDataError(f"this case has no {' or '.join(self.within)}")
        given = "\n".join(map(as_text, leaves(sources)))
        known = self.comparable(f"{given}\n{_BETWEEN_IDS.sub(' ', given)}")
        invented = [each for each in cited if not self._appears(self.comparable(each), known)]
        if not invented:
            return Finding(True, f"all that it cites is known: {', '.join(cited) or 'nothing'}")
        reason = f"nothing backs {', '.join(map(shown, invented[:10]))}"
        return Finding(False, reason, 1 - len(invented) / len(cited))

    def _appears(self, cited: str, known: str) -> bool:
        """Whole: 1234 is not in 12345, nor POL-7 in POL-7.1."""
        whole = rf"(?<!\w)(?<!\d[.,]){re.escape(cited)}(?!\w|[.,-]\d)"
        return cited in self._known or bool(re.search(whole, known))

    @cached_property
    def _known(self) -> set[str]:
        return set(map(self.comparable, self.lookup.values())) if self.lookup else set()

    @field_validator("pattern")
    @classmethod
    def _compiles_too(cls, pattern: str) -> str:
        return cls._is_a_pattern(pattern) or ""
