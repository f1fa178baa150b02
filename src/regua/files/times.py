"""The many ways in which people record a time."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, Literal

from dateutil import parser

from regua.common import clock
from regua.common.values import as_text
from regua.files.rows import BadValueError

DateOrder = Literal["day_first", "month_first"]

_NUMBER = re.compile(r"\d+([.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?![\d/:])")
_EXCEL_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001 (it is in the source's zone)
_YEARS = range(1990, 2100)
_UNREADABLE = "time is not a date that we know; 2026-09-01T14:30:00Z always is"


class AmbiguousDateError(Exception):
    """Unless the file's other dates settle the order, it stops the whole pull."""


def date_orders(value: Any) -> set[DateOrder]:
    """The order that a time shows by itself, as 13/09/2026 does; or none."""
    if isinstance(value, str) and (numbers := _DAY_AND_MONTH.search(value)):
        first, second = int(numbers[1]), int(numbers[2])
        if 0 < min(first, second) <= 12 < max(first, second) <= 31:
            return {"day_first" if first > 12 else "month_first"}
    return set()


def read_time(value: Any, zone: tzinfo, order: DateOrder | None) -> datetime:
    """The time in UTC. `zone` applies where the value names none."""
    try:
        moment = _parse(value, order)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise BadValueError(_UNREADABLE) from None
    if moment.year not in _YEARS:
        raise BadValueError(f"time is in the year {moment.year}")
    return moment.replace(tzinfo=None)


def _parse(value: Any, order: DateOrder | None) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return clock.midnight(value)
    text = as_text(value).strip()
    if _NUMBER.fullmatch(text) and len(text) != 8:  # Eight digits are 20260901.
        return _from_number(float(text.replace(",", ".")))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_number(float(text)) if _NUMBER.fullmatch(text) else _from_words(text, order)


def _from_number(number: float) -> datetime:
    if number < 100_000:
        return _EXCEL_DAY_ZERO + timedelta(seconds=round(number * 86_400))
    while number > 1e11:  # Milliseconds, microseconds or nanoseconds.
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _from_words(text: str, order: DateOrder | None) -> datetime:
    if len(text) > 64:
        raise ValueError
    day_first = False
    if numbers := _DAY_AND_MONTH.search(text):
        first, second = int(numbers[1]), int(numbers[2])
        if order is None and first != second and max(first, second) <= 12:
            raise AmbiguousDateError(
                f"{numbers[0]} could be day first or month first. "
                "Set dates: day_first or dates: month_first on the source."
            )
        day_first = order == "day_first" if order else first > 12
        if (second if day_first else first) > 12:
            raise BadValueError(f"time does not fit dates: {order}" if order else _UNREADABLE)
    # dateutil reads GMT-3 as three hours ahead, as POSIX does; people mean behind.
    text = re.sub(r"(?:GMT|UTC)\s*(?=[+-]\d)", "", text)
    # It also fills a missing part from a default, so two defaults show whether one was missing.
    one, other = (
        parser.parse(text, default=clock.midnight(default), dayfirst=day_first, tzinfos=_zone)
        for default in (date(2000, 1, 1), date(2004, 3, 3))
    )
    if one != other:
        raise ValueError
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise BadValueError("time names a zone by letters; use an offset, or set timezone")
    return offset
