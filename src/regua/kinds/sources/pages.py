"""Reads a JSON API that pages by cursor, within its rate limit."""

import time
from collections.abc import Iterator
from typing import Any, Self

from regua.common import secrets
from regua.common.errors import InputError, ReguaError, describe
from regua.common.statuses import MAX_RETRY_AFTER, is_transient, retry_seconds
from regua.common.values import from_json

ATTEMPTS = 6
BACKOFF_SECONDS = 1.0
_TIMEOUT_SECONDS = 60


class PagedApi:
    """A client for one service's list endpoints."""

    def __init__(self, address: str, login: tuple[str, str], rpm: float | None, needs: str) -> None:
        """`needs` names the oldest version of the service that has the routes."""
        import httpx  # It is slow to import, and most suites call no API.

        self._name, self._scrubber = secrets.public_url(address), secrets.Scrubber(login)
        if not (url := secrets.expand(address)).startswith(("http://", "https://")):
            raise InputError(f"{self._name} is not an http:// or https:// URL.")
        self._client = httpx.Client(base_url=url, auth=login, timeout=_TIMEOUT_SECONDS)
        self._needs = needs
        self._interval, self._next_call = 60 / rpm if rpm else 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def items(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        """A page may be short, or empty, before the last. Only the lack of a cursor ends it."""
        cursor, cursors = None, set()
        while True:
            text = self._get(path, {k: v for k, v in (query | {"cursor": cursor}).items() if v})
            try:
                page = from_json(text)
                items, cursor = list(page["data"]), page["meta"].get("cursor")
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise ReguaError(f"{self._name} did not answer {path} with a page.") from None
            yield from items
            if not cursor:
                return
            if cursor in cursors:
                raise ReguaError(f"{self._name} sent the same page of {path} twice.")
            cursors.add(cursor)

    def _get(self, path: str, query: dict[str, Any]) -> str:
        import httpx

        for attempt in range(ATTEMPTS):
            time.sleep(max(self._next_call - time.monotonic(), 0))
            wait = BACKOFF_SECONDS * 2**attempt
            try:
                reply = self._client.get(path, params=query)
            except httpx.HTTPError as error:
                problem = self._scrubber.error(describe(error))
            else:
                self._next_call = time.monotonic() + self._interval
                if reply.status_code == 200:
                    return reply.text
                problem = f"HTTP {reply.status_code}"
                if not is_transient(reply.status_code):
                    is_denied = reply.status_code in (401, 403)
                    advice = "its keys" if is_denied else f"its URL, and that it runs {self._needs}"
                    raise InputError(f"{self._name} refused {path} ({problem}). Check {advice}.")
                wait = retry_seconds(reply.headers.get("Retry-After")) or wait
            if wait > MAX_RETRY_AFTER:
                problem += f", and it asks for a wait of {wait:,.0f} s"
                break
            self._next_call = time.monotonic() + max(wait, self._interval)
        raise ReguaError(f"{self._name} is not answering: {problem}. Nothing was stored.")
