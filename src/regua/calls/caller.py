"""Sends the calls to one endpoint: paced, timed, retried, and stopped when more would be futile."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from regua.calls.base import (
    Answer,
    CallError,
    Endpoint,
    RateLimitError,
    RefusedError,
    ResendError,
    Send,
    TransientError,
)
from regua.calls.bills import FREE, Charge, Ledger
from regua.calls.estimate import Estimator
from regua.calls.limits import Limiter
from regua.calls.state import StoppedError
from regua.common.statuses import MAX_RETRY_AFTER

MAX_FAILURES_IN_A_ROW = 100
MAX_REFUSALS_IN_A_ROW = 15
RATE_LIMIT_SECONDS = 120
"""How long a rate limit may let no call through. Most are by the minute."""
BACKOFF_SECONDS = 0.5
_RATE_LIMITS_A_CALL = 30
_LONGEST_BACKOFF = 30
_FIRST_CALL_SECONDS = 1


@dataclass(slots=True)
class Usage:
    """The requests and the time that one answer has taken so far."""

    calls: int = 0
    latency_ms: float | None = None


class Caller:
    """Sends requests to one endpoint, and accounts for each of them."""

    def __init__(self, endpoint: Endpoint, send: Send, limiter: Limiter, ledger: Ledger) -> None:
        self._endpoint, self._send, self._limiter, self._ledger = endpoint, send, limiter, ledger
        self._estimator, self._model = Estimator(endpoint), endpoint.model_name
        self._queue = asyncio.Lock()
        self._failures = self._refusals = 0
        self._limited_since: float | None = None
        self._has_answered = False
        self._heard_back = asyncio.Event()
        self.stopped: str | None = None
        self.expects_refusals = False
        """Set once only requests that were refused before are left, since those say nothing new."""
        self.has_unpriced_calls = False
        """Whether a request may have been billed, and counted for nothing."""

    async def after_first_call(self) -> None:
        """Lets one call go ahead alone, so that a wrong key costs one request and not a burst."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard_back.wait(), _FIRST_CALL_SECONDS)

    async def call(self, request: Any, usage: Usage) -> Answer:
        """Raises CallError once retries are spent, and StoppedError if nothing was sent."""
        return await self.retrying(lambda: self.attempt(request, usage))

    async def retrying(self, attempt: Callable[[], Awaitable[Answer]]) -> Answer:
        retries = 0
        while True:
            try:
                answer = await attempt()
            except StoppedError as error:
                self.stopped = self.stopped or str(error)
                raise
            except RateLimitError:
                raise
            except TransientError as error:
                self._count_refusal(error)
                if self.stopped or retries >= self._endpoint.retries:
                    self._count_failure()
                    raise
                backoff = min(BACKOFF_SECONDS * 2**retries, _LONGEST_BACKOFF)
                await asyncio.sleep(backoff * random.uniform(0.5, 1))
                retries += 1
            except CallError as error:
                is_first = not (self._has_answered or self.expects_refusals)
                if isinstance(error, RefusedError) and (error.certain or is_first):
                    self.stopped = error.advice
                self._count_refusal(error)
                raise
            else:
                self._failures = self._refusals = 0
                self._has_answered = True
                return answer
            finally:
                self._heard_back.set()

    async def attempt(self, request: Any, usage: Usage) -> Answer:
        """One try. A request that was turned away unread did nothing, so it is sent again here."""
        rate_limits = 0
        while True:
            try:
                return await self._send_once(request, usage)
            except ResendError:
                continue
            except RateLimitError:  # The limiter makes the next one wait.
                rate_limits += 1
                self._count_rate_limit()
                if self.stopped or not self._endpoint.retries or rate_limits > _RATE_LIMITS_A_CALL:
                    raise

    async def _send_once(self, request: Any, usage: Usage) -> Answer:
        estimate = self._estimator.cost(request)
        await self._endpoint.get_ready()
        await self._wait_for_turn(estimate or 0.0)
        usage.calls += 1
        settle = self._ledger.open(self._limiter.payee, self._model, self._presumed(estimate))
        charge, pause, was_limited, began = None, None, False, time.perf_counter()
        try:
            async with asyncio.timeout(self._endpoint.timeout):
                answer = await self._send(request)
            is_presumed = answer.cost_usd is None
            usd = self._limiter.presumed(estimate) if is_presumed else answer.cost_usd
            charge = Charge(usd, is_presumed, is_answered=True)
            return answer
        except TimeoutError:
            raise TransientError(f"timed out after {self._endpoint.timeout:g} s") from None
        except CallError as error:
            if error.cost_usd is not None:
                charge = Charge(error.cost_usd)
            elif not error.may_be_billed:
                charge = FREE
            pause, was_limited = self._pause(error), isinstance(error, RateLimitError)
            raise
        finally:
            seconds = time.perf_counter() - began
            usage.latency_ms = seconds * 1000
            self._limited_since = (self._limited_since or began) if was_limited else None
            charge = charge or self._presumed(estimate)  # Also when it was cancelled.
            self.has_unpriced_calls |= charge.usd is None
            self._limiter.settle(estimate or 0.0, charge, seconds, pause, was_limited)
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

    def _count_rate_limit(self) -> None:
        if self._limited_since and time.perf_counter() - self._limited_since > RATE_LIMIT_SECONDS:
            self.stopped = self.stopped or (
                f"its rate limit (HTTP 429) let no call through for {RATE_LIMIT_SECONDS:g} s. "
                "Check its quota, and run again"
            )

    def _count_refusal(self, error: CallError) -> None:
        self._refusals += bool(error.advice) and not self.expects_refusals
        if error.advice and self._refusals >= MAX_REFUSALS_IN_A_ROW:
            self.stopped = self.stopped or f"for {self._refusals} calls in a row, {error.advice}"

    def _count_failure(self) -> None:
        self._failures += 1
        if self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = self.stopped or (
                f"{MAX_FAILURES_IN_A_ROW} trials in a row found it down or too slow. "
                "Run again when it is back"
            )
