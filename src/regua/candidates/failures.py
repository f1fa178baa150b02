"""What became of a request that LiteLLM raised an error for.

LiteLLM gives a refused connection, a missing key and an unreadable reply all as HTTP 500. The
errors that led to its own tell them apart.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_UNCONFIGURED = re.compile(
    r"Missing |No API Base|(?i:credentials|api.?base is|must provide|must be set|is not set)"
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
