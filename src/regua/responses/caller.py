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
    CallError,
    LiveCandidate,
    RefusedError,
    Send,
    TransientError,
)
from regua.responses.bills import FREE, Charge, Ledger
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
    latency_ms: float | None = None


class Caller:
    """Sends requests to one candidate or helper model, and accounts for each of them."""

    def __init__(
        self, candidate: LiveCandidate, send: Send, limiter: Limiter, ledger: Ledger
    ) -> None:
        self._candidate, self._send, self._limiter, self._ledger = candidate, send, limiter, ledger
        self._estimator = Estimator(candidate)
        self._queue = asyncio.Lock()
        self._failures = 0
        self._has_answered = False
        self._heard_back = asyncio.Event()
        self.stopped: str | None = None
        self.has_unpriced_calls = False
        """Whether a request may have been billed, and counted for nothing."""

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
            except TransientError:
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
        estimate = self._estimator.cost(request)
        await self._wait_for_turn(estimate or 0.0)
        tab.calls += 1
        settle = self._ledger.open(self._limiter.payee, self._presumed(estimate))
        charge, pause, began = None, None, time.perf_counter()
        try:
            async with asyncio.timeout(self._candidate.timeout):
                answer = await self._send(request)
            is_presumed = answer.cost_usd is None
            usd = self._limiter.presumed(estimate) if is_presumed else answer.cost_usd
            charge = Charge(usd, is_presumed, is_answered=True)
            return answer
        except TimeoutError:
            raise TransientError(f"timed out after {self._candidate.timeout:g} s") from None
        except CallError as error:
            if error.cost_usd is not None:
                charge = Charge(error.cost_usd)
            elif not error.may_be_billed:
                charge = FREE
            pause = self._pause(error)
            raise
        finally:
            tab.latency_ms = (time.perf_counter() - began) * 1000
            charge = charge or self._presumed(estimate)  # Also when it was cancelled.
            self.has_unpriced_calls |= charge.usd is None
            self._limiter.settle(estimate or 0.0, charge, pause)
            settle(charge)

    def _presumed(self, estimate: float | None) -> Charge:
        return Charge(self._limiter.presumed(estimate), is_presumed=True)

    async def _wait_for_turn(self, estimate: float) -> None:
        async with self._queue:
            while not self.stopped:
                if not (wait := self._limiter.admit(estimate)):
                    return
                await asyncio.sleep(min(wait, 1))
        raise StoppedError(self.stopped)

    def _pause(self, error: CallError) -> float | None:
        """Retry-After speaks to the client, not to one request, so every call waits."""
        retry_after = error.retry_after if isinstance(error, TransientError) else None
        if retry_after and retry_after > MAX_RETRY_AFTER:
            self.stopped = f"the server asked us to wait {retry_after:,.0f} s. Run again after that"
            return None
        return retry_after

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = self.stopped or (
                f"{MAX_FAILURES_IN_A_ROW} trials in a row found it down or too slow. "
                "Run again when it is back"
            )
