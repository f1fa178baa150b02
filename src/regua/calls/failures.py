"""What became of a request that failed: whether it was sent, and whether to send it again.

LiteLLM gives a refused connection, a missing key and an unreadable reply all as HTTP 500. The
errors that led to its own tell them apart.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from regua.calls.base import (
    BadRequestError,
    CallError,
    RateLimitError,
    RefusedError,
    TransientError,
)
from regua.common.replies import BROKEN_OFF
from regua.common.statuses import hinted_wait, is_transient

# Gemini's passing rate limit also says "You exceeded your current quota", so that is not here.
_OUT_OF_CREDIT = re.compile(
    r"insufficient.(quota|credit|balance)|credit balance is too low|billing.(hard.limit|not.active)"
    r"|budget has been exceeded|budget_exceeded|credits are depleted|specified API usage limits"
    r"|INVALID_PAYMENT_INSTRUMENT",
    re.IGNORECASE,
)
_DAILY_QUOTA = re.compile(r"quotaId\W+\w*PerDay")
_BAD_KEY = re.compile(
    r"API_KEY_INVALID|API key (not valid|expired)|security token .* (invalid|expired)"
)
_MODERATED = re.compile(r"moderation|flagged|content.?(policy|filter)|guardrail", re.IGNORECASE)
_NEVER_FITS = re.compile(r"Request too large for")

_UNCONFIGURED = re.compile(
    r"Missing |No API Base|(?i:credentials|api.?base is|must provide|must be set|is not set)"
)


def error_for_status(
    status: int, detail: str, headers: Mapping[str, str], key: str, *, is_model: bool = False
) -> CallError:
    """`key` names the credential. An app's words may be about one case, and a model's are not."""
    message = f"HTTP {status}: {detail}".removesuffix(": ")
    if status == 402 or (status in (400, 403, 429) and _OUT_OF_CREDIT.search(detail)):
        advice = f"its account is out of credit or quota (HTTP {status}). Add some, and run again"
        return RefusedError(message, advice, certain=is_model)
    if status == 429 and _DAILY_QUOTA.search(detail):
        advice = "its provider's daily quota is spent (HTTP 429). Raise it, or run again tomorrow"
        return RefusedError(message, advice, certain=is_model)
    if status == 403 and _MODERATED.search(detail):  # It is about this one case, not the key.
        return CallError(message, advice="the server's moderation refuses its requests (HTTP 403)")
    is_bad_key = status == 401 or (is_model and status in (400, 403) and _BAD_KEY.search(detail))
    if is_bad_key or status == 403:
        advice = f"the server refused its credentials (HTTP {status}). Check {key}"
        return RefusedError(message, advice, certain=bool(is_bad_key))
    if is_transient(status) and not _NEVER_FITS.search(detail):
        kind = RateLimitError if status == 429 else TransientError
        return kind(message, hinted_wait(headers, detail))
    advice = f"the server refuses its requests (HTTP {status}). Its errors say why"
    return (BadRequestError if status in (400, 422) else CallError)(message, advice=advice)


def require_unbroken(finish_reason: str | None) -> None:
    """A gateway says so when its provider fails midway. The text so far is not an answer."""
    if finish_reason == BROKEN_OFF:
        raise TransientError("the reply broke off with an error", may_be_billed=True)


def content_parts(error: BaseException) -> list[Any] | None:
    """LiteLLM takes a message's content to be text. Its error holds a list that it refused."""
    invalid = (each for each in _chain(error) if isinstance(each, ValidationError))
    refused = (problem for each in invalid for problem in each.errors())
    return next(
        (p["input"] for p in refused if p["loc"] == ("content",) and isinstance(p["input"], list)),
        None,
    )


def error_reply(error: BaseException) -> Any:
    """The server's own `httpx.Response`, if it answered with an error status."""
    import httpx

    replies = [each.response for each in _chain(error) if isinstance(each, httpx.HTTPStatusError)]
    return replies[0] if replies else None


def never_connected(error: BaseException) -> bool:
    import aiohttp
    import httpx

    # httpx's ConnectError also stands for aiohttp's error on a connection that was reset later.
    own = [each for each in _chain(error) if isinstance(each, aiohttp.ClientError)]
    unsent = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
    unsent_by_httpx = (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol)
    return any(isinstance(each, unsent + unsent_by_httpx) for each in own or _chain(error))


def lost_connection(error: BaseException) -> bool:
    import httpx

    return any(isinstance(each, httpx.TransportError | TimeoutError) for each in _chain(error))


def is_unconfigured(error: BaseException) -> bool:
    """Whether LiteLLM lacked something that it needs to send any request."""
    if any(isinstance(each, json.JSONDecodeError) for each in _chain(error)):
        return False
    lacks_package = any(isinstance(each, ImportError) for each in _chain(error))
    return lacks_package or bool(_UNCONFIGURED.search(str(error).partition("\n")[0][:200]))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
