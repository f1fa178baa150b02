"""Which HTTP statuses are worth another try, and when."""

import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

from regua.common import clock

MAX_RETRY_AFTER = 300
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


def is_transient(status: int) -> bool:
    return status in (408, 409, 425, 429) or status >= 500


def hinted_wait(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that a reply asks us to wait: in OpenAI's and Azure's way, HTTP's or Gemini's."""
    for name in ("retry-after-ms", "x-ms-retry-after-ms"):
        if (text := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(text) / 1000
    in_body = _RETRY_DELAY.search(body)
    return retry_seconds(headers.get("retry-after") or (in_body[1] if in_body else None))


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
