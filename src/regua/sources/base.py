"""What every kind of source shares: its settings, and what it hands to a pull."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from regua import clock
from regua.files.rows import Columns, Reject, Row
from regua.files.times import DateOrder
from regua.settings import OneOrMore, Settings, Text, at_key
from regua.sources.ratings import Ratings, Scale
from regua.templates import Expression
from regua.traces.gather import Format, read_traces
from regua.traces.langfuse import Scores
from regua.traces.spans import Span
from regua.values import digest

Origin = Literal["production", "synthetic"]
Split = Literal["dev", "heldout"]
# These take effect when cases are merged, or only pace a pull, so a change needs no second read.
_NOT_OF_ROWS = {"name", "drafts", "origin", "split", "max_rejects"}
_NOT_OF_ROWS |= {"public_key", "secret_key", "page_size", "rpm"}


class Fields(Settings):
    """The column that holds each field. Null means that the source does not have it."""

    id: Text | None = "id"
    time: Text | None = "time"
    input: Text = "input"
    context: Text | None = "context"
    output: Text | None = "output"
    rating: Text | None = "rating"
    expected: Text | None = "expected"
    failure_mode: Text | None = "failure_mode"
    group: Text | None = "group"
    transcript: Text | None = "transcript"
    user: Text | None = "user"
    session: Text | None = "session"
    checks: Text | None = "checks"


WHERE_NAMES = frozenset(Fields.model_fields) | {"metadata"}


@dataclass(frozen=True)
class Window:
    """The UTC days asked for, both ends included."""

    first: date
    last: date


@dataclass(frozen=True)
class Part:
    """Rows that are read, and replaced, together: a file, for one."""

    name: str
    stamp: str | None
    """Equal stamps promise equal rows, and spare a second read."""
    read: Callable[[Columns], Iterator[Row | Reject]]
    day: date | None = None

    @classmethod
    def of_day(cls, day: date, read: Callable[[Columns], Iterator[Row | Reject]]) -> Self:
        return cls(day.isoformat(), None, read, day)


def bounds(day: date) -> tuple[datetime, datetime]:
    """A UTC day's first moment, and the next day's."""
    start = clock.midnight(day).replace(tzinfo=UTC)
    return start, start + timedelta(days=1)


class Source(Settings, ABC):
    name: Text | None = None
    fields: Fields = Fields()
    metadata: Annotated[list[Text], OneOrMore] = []
    unit: Literal["trace", "session"] = "trace"
    curated: bool = False
    drafts: bool = False
    origin: Origin = "production"
    split: Split | None = None
    where: Text | None = None
    sample: float = Field(1, gt=0, le=1)
    scale: Scale | None = None
    ratings: Ratings | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    dates: DateOrder | None = None
    max_rejects: float = Field(0.01, ge=0, le=1)

    @property
    @abstractmethod
    def default_name(self) -> str: ...

    @abstractmethod
    def parts(self, folder: Path, days: Sequence[date]) -> Iterator[Part]:
        """Everything that holds rows of these days. It may hold others too."""

    @property
    def label(self) -> str:
        """What its stored rows are filed under."""
        name = self.name or self.default_name
        return f"{name} (sessions)" if self.unit == "session" else name

    @property
    def holds_traces(self) -> bool:
        """Then a row with no input is a trace of something else, such as a health check."""
        return False

    def code(self) -> Any:
        """Hashes of the files that decide its rows."""
        return None

    def fingerprint(self) -> str:
        settings = self.model_dump(mode="json", exclude=_NOT_OF_ROWS, exclude_defaults=True)
        return digest(settings, self.code())

    def trace_rows(
        self,
        records: Iterable[Row | Reject],
        format: Format,
        scores: Scores,
        columns: Columns,
        complete: Callable[[list[Span]], list[Span]] = list,
    ) -> Iterator[Row | Reject]:
        def scored(spans: list[Span]) -> list[Span]:
            for span in (spans := complete(spans)):
                # A verdict on a whole session says little about any one of its turns.
                session = span.facts.get("session") if self.unit == "session" else None
                for group, given in scores.facts(span.trace_id, session).items():
                    span.facts[group] = span.facts.get(group, {}) | given
            return spans

        for trace in read_traces(records, format, scored):
            yield trace if isinstance(trace, Reject) else columns.row(*trace)

    def columns(self) -> Columns:
        of_field = {name: column for name, column in self.fields if column is not None}
        of_field |= {f"metadata.{column}": column for column in self.metadata}
        listed = () if self.drafts else self.metadata  # A draft has only what its seed had.
        named = {*self.fields.model_fields_set, *(f"metadata.{name}" for name in listed)}
        if self.unit == "session":
            named.add("session")
        else:
            of_field.pop("session", None)
        if not self.curated:  # What production logged must not decide how it is graded.
            of_field.pop("checks", None)
        mapped = frozenset(named & of_field.keys())
        return Columns(of_field, mapped & {"id", "time"} | {"input"}, mapped)

    @cached_property
    def condition(self) -> Expression | None:
        return Expression(self.where, WHERE_NAMES) if self.where else None

    @model_validator(mode="after")
    def _only_curated_cases_carry_checks(self) -> Self:
        if self.fields.checks and "checks" in self.fields.model_fields_set and not self.curated:
            raise at_key(("fields", "checks"), "only a source with curated: true may carry checks")
        return self

    @field_validator("where")
    @classmethod
    def _compiles(cls, where: str | None) -> str | None:
        if where:
            Expression(where, WHERE_NAMES)
        return where
