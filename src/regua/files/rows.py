"""What every file format is read into, and how a suite's column names are found in it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar

from regua.common.errors import InputError
from regua.common.values import is_blank, read_structure

MAX_CELL_CHARS = 2_000_000
MAX_NESTING = 64

_ABSENT = object()


@dataclass(slots=True)
class Row:
    """One record of a file, with its place there."""

    place: int
    """The line, or the row or item number where a format has no lines."""
    values: dict[str, Any]
    """By field. A blank value is left out."""
    is_totals: bool = False
    """Whether it is the last row of a sheet, and only sums up the others."""


@dataclass(slots=True)
class Reject:
    """A record that could not be read, and why."""

    place: int
    reason: str
    is_totals: bool = False


class BadValueError(Exception):
    """Makes a reject of the row. The message is stored where analysts read, so quote no text."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Failure Mode`, `failure-mode` and `failure_mode` are one name."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass
class Columns:
    """Which column holds each field, and what was found while reading one file."""

    header_within: ClassVar[int] = 50
    """The header is among so many rows, since a title may come first."""

    of_field: Mapping[str, str]
    required: frozenset[str]
    """Fields whose column the file must have."""
    mapped: frozenset[str] = frozenset()
    """Fields that the suite names. A header must have them; JSON may leave out an empty key."""
    may_be_empty: frozenset[str] = frozenset()
    """Fields in which empty text is a value, not the lack of one."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The key that names a field's column, if it is not under `fields`; empty if there is none."""
    found: set[str] = field(default_factory=set)
    names: dict[str, None] = field(default_factory=dict)
    """The file's own column names, in order."""
    _plans: dict[tuple[str, ...], list[tuple[str, str, list[str]]]] = field(default_factory=dict)

    def locate(self, names: Iterable[str]) -> list[tuple[str, str, list[str]]]:
        """For each field that is among these names: it, its column, and the path inside that."""
        names = tuple(names)
        if (plan := self._plans.get(names)) is None:
            places = ((name, _locate(column, names)) for name, column in self.of_field.items())
            plan = [(name, *place) for name, place in places if place]
            if len(self._plans) < 1000:
                self._plans[names] = plan
        return plan

    def check_header(self, file: str, header: list[str]) -> None:
        """For a format that names its columns once, before any row."""
        self.names.update(dict.fromkeys(header))
        places = self.locate(header)
        present = {name for name, _, _ in places}
        for name in self.of_field:
            if name not in present and name in self.required | self.mapped:
                raise self.missing_column(file, name)
        for _, column, _ in places:
            if header.count(column) > 1:
                raise InputError(f'{file} has two columns named "{column}". Rename one.')
        self.found.update(name for name, _, path in places if not path)

    def row(self, place: int, record: Mapping[str, Any]) -> Row | Reject:
        if len(self.names) < 200:
            self.names.update(dict.fromkeys(map(str, record)))
        values = {}
        for name, column, path in self.locate(record):
            value = _descend(record[column], path) if path else record[column]
            if value is _ABSENT:
                continue
            self.found.add(name)
            if not is_blank(value) or (name in self.may_be_empty and isinstance(value, str)):
                # Attachments have limits of their own.
                if name != "attachments" and (problem := _beyond_limits(value)):
                    return Reject(place, f"{name} {problem}")
                values[name] = value
        return Row(place, values)

    def lacking(self, fields: Iterable[str]) -> list[str]:
        return [name for name in self.of_field if name in fields and name not in self.found]

    def missing_column(self, file: str, name: str) -> InputError:
        # A file with no header would have a user's text here.
        names = ", ".join(n if len(n) <= 30 else "(long text)" for n in list(self.names)[:40] if n)
        setting = "metadata" if name.startswith("metadata.") else f"fields.{name}"
        setting = self.settings.get(name, setting)
        advice = f"Set {setting}." if setting else "Rename one."
        return InputError(
            f'{file} has no column "{self.of_field[name]}". Its columns: {names}. {advice}'
        )


class WholeRows(Columns):
    """Takes each record as it is, for a reader that knows its shape."""

    header_within: ClassVar[int] = 1  # With no names to look for, only the first row can be it.

    def __init__(self) -> None:
        super().__init__({}, frozenset())

    def locate(self, names: Iterable[str]) -> list[tuple[str, str, list[str]]]:
        return [(name, name, []) for name in names if name]

    def row(self, place: int, record: Mapping[str, Any]) -> Row:
        return Row(place, dict(record))


def _named(wanted: str, names: Iterable[str]) -> str | None:
    matches = [name for name in names if fold(str(name)) == fold(wanted)]
    return wanted if wanted in matches else next(iter(matches), None)


def _locate(column: str, names: tuple[str, ...]) -> tuple[str, list[str]] | None:
    """A mapping is a column name, else a dotted path into the longest name that matches."""
    steps = column.split(".")
    for length in range(len(steps), 0, -1):
        if (name := _named(".".join(steps[:length]), names)) is not None:
            return name, steps[length:]
    return None


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    found = _descend(value, path.split("."))
    return None if found is _ABSENT else found


def _descend(value: Any, path: list[str]) -> Any:
    while path:
        value = read_structure(value)
        if is_blank(value):
            return None
        if isinstance(value, dict):
            place = (path[0], path[1:]) if path[0] in value else None
            if not (place := place or _locate(".".join(path), tuple(map(str, value)))):
                return _ABSENT
            value, path = value.get(place[0]), place[1]
        elif isinstance(value, list) and re.fullmatch(r"-?\d+", path[0]):
            index = int(path[0])
            value, path = (value[index] if -len(value) <= index < len(value) else None), path[1:]
        else:
            return _ABSENT
    return value


def _beyond_limits(value: Any) -> str | None:
    if isinstance(value, str):
        if len(value) > MAX_CELL_CHARS:
            return f"is over {MAX_CELL_CHARS:,} characters"
        if value.count("[") + value.count("{") <= MAX_NESTING:
            return None
        value = read_structure(value)
    level, size = [value], 0
    for _ in range(MAX_NESTING + 1):
        size += sum(len(item) if isinstance(item, str) else 1 for item in level)
        if size > MAX_CELL_CHARS:
            return f"is over {MAX_CELL_CHARS:,} characters"
        nested = [item for item in level if isinstance(item, list | dict)]
        if not nested:
            return None
        level = [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]
    return f"is nested over {MAX_NESTING} deep"
