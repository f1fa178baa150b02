"""Sends one candidate's calls: paced, timed, retried, and stopped when more would be futile."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiolimiter import AsyncLimiter

from regua.candidates.base import (
    Answer,
    LiveCandidate,
    RefusedError,
    Send,
    TransientError,
)
from regua.responses.budget import Meter, StoppedError
from regua.responses.estimate import Estimator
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
    def __init__(self, candidate: LiveCandidate, send: Send, meter: Meter) -> None:
        self._candidate, self._send, self._meter = candidate, send, meter
        self._estimator = Estimator(candidate)
        self._pace = AsyncLimiter(1, 60 / candidate.rpm) if candidate.rpm else None
        self._paused_until = 0.0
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
            self._meter.settle(cost)

    async def _wait_for_turn(self, estimate: float) -> None:
        while True:
            if self.stopped:
                raise StoppedError(self.stopped)
            if (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
                continue
            if self._pace:
                await self._pace.acquire()
            # A stop or a pause may have come while we waited.
            if not self.stopped and self._paused_until <= time.monotonic():
                if self._meter.admit(estimate):
                    return
                await self._meter.next_landing()

    def _pause(self, retry_after: float | None) -> None:
        """Retry-After speaks to the client, not to one request, so every call waits."""
        if retry_after and retry_after > MAX_RETRY_AFTER:
            self.stopped = f"the server asked us to wait {retry_after:,.0f} s. Run again after that"
        elif retry_after:
            self._paused_until = max(self._paused_until, time.monotonic() + retry_after)

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = self.stopped or (
                f"{MAX_FAILURES_IN_A_ROW} trials in a row found it down or too slow. "
                "Run again when it is back"
            )
