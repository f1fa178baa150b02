"""Which HTTP statuses are worth another try, and when."""

from datetime import UTC
from email.utils import parsedate_to_datetime

from regua import clock

MAX_RETRY_AFTER = 300


def is_transient(status: int) -> bool:
    return status in (408, 409, 425, 429) or status >= 500


def retry_seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds, or a date."""
    if not retry_after:
        return None
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return max((utc - clock.now()).total_seconds(), 0)
