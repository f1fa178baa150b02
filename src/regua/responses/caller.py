"""Sends one candidate's calls: paced, timed, retried, and stopped when more would be futile."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from regua.candidates.base import (
    Answer,
    LiveCandidate,
    RefusedError,
    Send,
    TransientError,
)
from regua.responses.board import StoppedError
from regua.responses.estimate import Estimator
from regua.responses.limits import Limiter
from regua.statuses import MAX_RETRY_AFTER

MAX_FAILURES_IN_A_ROW = 100
BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF = 30
_FIRST_CALL_SECONDS = 1


@dataclass(slots=True)
class Tab:
    """What one trial has used."""

    calls: int = 0
    charged_usd: float = 0.0
    latency_ms: float | None = None


class Caller:
    def __init__(self, candidate: LiveCandidate, send: Send, limiter: Limiter) -> None:
        self._candidate, self._send, self._limiter = candidate, send, limiter
        self._estimator = Estimator(candidate)
        self._queue = asyncio.Lock()
        self._failures = 0
        self._has_answered = False
        self._heard_back = asyncio.Event()
        self.stopped: str | None = None

    async def after_first_call(self) -> None:
        """Lets one call go ahead alone, so that a wrong key costs one request and not a burst."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard_back.wait(), _FIRST_CALL_SECONDS)

    async def call(self, request: Any, tab: Tab) -> Answer:
        """Raises CallError once retries are spent, and StoppedError if nothing was sent."""
        return await self.retrying(lambda: self.attempt(request, tab))

    async def retrying(self, attempt: Callable[[], Awaitable[Answer]]) -> Answer:
        retries = 0
        while True:
            try:
                answer = await attempt()
            except StoppedError as error:
                self.stopped = self.stopped or str(error)
                raise
            except RefusedError as error:
                if error.certain or not self._has_answered:
                    self.stopped = error.advice
                raise
            except TransientError as error:
                self._pause(error.retry_after)
                if self.stopped or retries >= self._candidate.retries:
                    self._count_failure()
                    raise
                backoff = min(BACKOFF_SECONDS * 2**retries, _LONGEST_BACKOFF)
                await asyncio.sleep(backoff * random.uniform(0.5, 1))
                retries += 1
            else:
                self._failures, self._has_answered = 0, True
                return answer
            finally:
                self._heard_back.set()

    async def attempt(self, request: Any, tab: Tab) -> Answer:
        estimate = self._estimator.cost(request) or 0.0
        await self._wait_for_turn(estimate)
        tab.calls += 1
        cost, began = None, time.perf_counter()
        try:
            async with asyncio.timeout(self._candidate.timeout):
                answer = await self._send(request)
            cost = estimate if answer.cost_usd is None else answer.cost_usd
            tab.charged_usd += cost
            return answer
        except TimeoutError:
            raise TransientError(f"timed out after {self._candidate.timeout:g} s") from None
        finally:
            tab.latency_ms = (time.perf_counter() - began) * 1000
            self._limiter.settle(cost)

    async def _wait_for_turn(self, estimate: float) -> None:
        async with self._queue:
            while not self.stopped:
                if not (wait := self._limiter.admit(estimate)):
                    return
                await asyncio.sleep(min(wait, 1))
        raise StoppedError(self.stopped)

    def _pause(self, retry_after: float | None) -> None:
        """Retry-After speaks to the client, not to one request, so every call waits."""
        if retry_after and retry_after > MAX_RETRY_AFTER:
            self.stopped = f"the server asked us to wait {retry_after:,.0f} s. Run again after that"
        elif retry_after:
            self._limiter.pause(retry_after)

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = self.stopped or (
                f"{MAX_FAILURES_IN_A_ROW} trials in a row found it down or too slow. "
                "Run again when it is back"
            )
