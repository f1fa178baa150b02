"""What every kind of source shares: its settings, and what it hands to a pull."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from regua.files.rows import Columns, Reject, Row
from regua.settings import OneOrMore, Settings, Text
from regua.sources.ratings import Scale
from regua.sources.times import DateOrder
from regua.templates import Expression

Origin = Literal["production", "synthetic"]
Split = Literal["dev", "heldout"]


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


class Source(Settings, ABC):
    name: Text | None = None
    fields: Fields = Fields()
    metadata: Annotated[list[Text], OneOrMore] = []
    curated: bool = False
    origin: Origin = "production"
    split: Split | None = None
    where: Text | None = None
    sample: float = Field(1, gt=0, le=1)
    scale: Scale | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    dates: DateOrder | None = None
    max_rejects: float = Field(0.01, ge=0, le=1)

    @property
    @abstractmethod
    def default_name(self) -> str: ...

    @abstractmethod
    def parts(self, folder: Path, window: Window) -> Iterator[Part]:
        """Everything that holds rows of these days. It may hold others too."""

    @property
    def label(self) -> str:
        """What its stored rows are filed under."""
        return self.name or self.default_name

    def columns(self) -> Columns:
        of_field = {name: column for name, column in self.fields if column is not None}
        of_field |= {f"metadata.{column}": column for column in self.metadata}
        named = {*self.fields.model_fields_set, *(f"metadata.{name}" for name in self.metadata)}
        mapped = frozenset(named & of_field.keys())
        return Columns(of_field, mapped & {"id", "time"} | {"input"}, mapped)

    @cached_property
    def condition(self) -> Expression | None:
        return Expression(self.where, WHERE_NAMES) if self.where else None

    @field_validator("where")
    @classmethod
    def _compiles(cls, where: str | None) -> str | None:
        if where:
            Expression(where, WHERE_NAMES)
        return where
