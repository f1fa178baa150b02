"""Turns a row as a source gave it into a row as the store keeps it."""

from collections import Counter
from datetime import date, datetime
from typing import Any

from regua.errors import InputError
from regua.feedback.keys import case_id
from regua.files.rows import BadValueError
from regua.sources.base import WHERE_NAMES, Source
from regua.sources.ratings import read_rating
from regua.sources.times import read_time
from regua.suite.model import Suite
from regua.values import (
    as_input,
    as_structure,
    as_text,
    digest,
    is_chat,
    map_strings,
    stable_share,
    storable,
    to_sorted_json,
)

MAX_ID_CHARS = 500


class RowCleaner:
    """For the rows of one part, in order."""

    def __init__(self, suite: Suite, source: Source) -> None:
        self._suite, self._source = suite, source
        self._copies: Counter[str] = Counter()

    def clean(self, values: dict[str, Any]) -> dict[str, Any] | None:
        """None if the source's `where` or `sample` leaves the row out."""
        source, fields = self._source, self._read(values)
        if source.condition and not self._is_wanted(fields):
            return None
        if fields["input"] is None:
            raise BadValueError("input is empty")
        if not (isinstance(fields["input"], str) or is_chat(fields["input"])):
            raise BadValueError(
                "input is neither text nor chat messages; set fields.input to a path"
            )
        row_hash = digest([fields[name] for name in sorted(fields)])
        feedback_id = fields["id"] or self._made_up_id(row_hash, fields["time"])
        if source.sample < 1 and stable_share("sample", feedback_id) >= source.sample:
            return None
        expected = fields["expected"]
        is_json = isinstance(expected, list | dict)
        return {
            "feedback_id": feedback_id,
            "time": fields["time"],
            "rating": fields["rating"],
            "input": as_text(fields["input"]),
            "context": None if fields["context"] is None else as_text(fields["context"]),
            "output": fields["output"],
            "expected": to_sorted_json(expected) if is_json else expected,
            "expected_is_json": is_json,
            "failure_mode": fields["failure_mode"],
            "group_id": fields["group"],
            "metadata": to_sorted_json({k: v for k, v in fields["metadata"].items() if v}),
            "row_hash": row_hash,
            "text_id": digest(fields["input"], fields["context"]),
            **placement(self._suite, fields["input"], fields["context"], fields["time"]),
        }

    def _read(self, values: dict[str, Any]) -> dict[str, Any]:
        source, values = self._source, map_strings(values, storable)
        fields: dict[str, Any] = dict.fromkeys(WHERE_NAMES)
        for name in values.keys() & {"id", "failure_mode", "group"}:
            fields[name] = _tidy(values[name])
            if len(fields[name]) > MAX_ID_CHARS:
                raise BadValueError(f"{name} is over {MAX_ID_CHARS} characters")
        for name, read in (("input", as_input), ("context", as_structure)):
            if name in values:
                fields[name] = _text_unless_structured(read(values[name]))
        if "output" in values:
            fields["output"] = as_text(values["output"])
        if "expected" in values:
            expected = values["expected"]
            fields["expected"] = expected if isinstance(expected, list | dict) else _tidy(expected)
        if "time" in values:
            fields["time"] = read_time(values["time"], source.timezone, source.dates)
        if "rating" in values:
            fields["rating"] = read_rating(values["rating"], source.scale)
        fields["metadata"] = {
            name: _tidy(value) if (value := values.get(f"metadata.{name}")) is not None else None
            for name in source.metadata
        }
        return fields

    def _is_wanted(self, fields: dict[str, Any]) -> bool:
        assert self._source.condition
        try:
            return bool(self._source.condition.evaluate(fields))
        except Exception as error:
            raise InputError(
                f'where failed on a row of "{self._source.label}" with {type(error).__name__}. '
                "It reads the fields, and metadata.NAME for the columns listed under metadata, "
                "as text; an empty one is none."
            ) from None

    def _made_up_id(self, row_hash: str, time: datetime | None) -> str:
        """Equal rows at one time are one event. With no time, each is another person's."""
        if time is not None:
            return row_hash
        self._copies[row_hash] += 1
        return f"{row_hash}-{self._copies[row_hash]}"


def placement(suite: Suite, input: Any, context: Any, time: datetime | None) -> dict[str, Any]:
    """The columns that depend on the suite's `start` and `dedupe`."""
    day: date = max(time.date(), suite.start) if time else suite.start
    return {"day": day, "case_id": case_id(input, context, suite.dedupe)}


def _tidy(value: Any) -> str:
    return as_text(value).strip()


def _text_unless_structured(value: Any) -> Any:
    return map_strings(value, storable) if isinstance(value, list | dict) else as_text(value)
