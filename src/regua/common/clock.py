"""Time in Regua is UTC, and is stored without a zone so that no SQL client shifts it."""

from datetime import UTC, date, datetime, time, timedelta

from regua.common.errors import InputError


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def today() -> date:
    return now().date()


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time.min)


def days_between(first: date, last: date) -> list[date]:
    """Both ends included."""
    return [first + timedelta(days=n) for n in range((last - first).days + 1)]


def parse_day(day: date | str) -> date:
    if isinstance(day, date):
        return date(day.year, day.month, day.day)
    try:
        return today() if day == "today" else date.fromisoformat(day)
    except ValueError:
        raise InputError(f'"{day}" is not a day. Write 2026-09-01, or today.') from None
