"""What callers must know of each other: kept in this process, or in Redis for all workers."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from regua.calls.pace import Pace
from regua.common.errors import InputError, needing_extra

T = TypeVar("T")
_KEPT_SECONDS = 3 * 86_400


class StoppedError(Exception):
    """No more calls may be sent. The message quotes no case, since results show it to all."""


@dataclass
class Spending:
    """What one suite has spent on one day."""

    calls: int = 0
    usd: float = 0.0
    reserved: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By caller: what its calls in flight may cost, and when they must have ended."""


@dataclass
class Traffic:
    """The calls to one provider: how many are in flight, and when the next may go."""

    next_call: float = 0.0
    paused_until: float = 0.0
    pace: Pace = field(default_factory=Pace)
    in_flight: dict[str, tuple[int, float]] = field(default_factory=dict)
    """By caller, waiting ones too: its calls, and when they must have ended."""


Change = Callable[[Spending, Traffic, float], T]
"""It is also given the time. It may be called again, if another worker wrote first."""


def redis_url() -> str | None:
    return os.environ.get("REGUA_REDIS") or None


def open_limiter_state() -> "LimiterState":
    return _RedisLimiterState(url) if (url := redis_url()) else LimiterState()


class LimiterState:
    """The spending and the traffic that the limiters of one process share."""

    def __init__(self) -> None:
        self._spending: dict[str, Spending] = defaultdict(Spending)
        self._traffic: dict[str, Traffic] = defaultdict(Traffic)

    def change(self, spender: str, provider: str, change: Change[T]) -> T:
        return change(self._spending[spender], self._traffic[provider], time.monotonic())


class _RedisLimiterState(LimiterState):
    """The same, shared by every worker."""

    def __init__(self, url: str) -> None:
        with needing_extra("workers", "REGUA_REDIS"):
            import redis
        try:
            self._redis: Any = redis.from_url(url, socket_timeout=10)
        except ValueError:
            raise InputError("REGUA_REDIS must be like redis://HOST:6379/0.") from None
        self._failure = redis.RedisError
        self._ahead: float | None = None

    def change(self, spender: str, provider: str, change: Change[T]) -> T:
        keys = f"regua:spending:{spender}", f"regua:traffic:{provider}"

        def attempt(pipeline: Any) -> T:
            before = [json.loads(text or "{}") for text in pipeline.mget(keys)]
            before[1]["pace"] = Pace(**before[1].get("pace", {}))
            spending, traffic = Spending(**before[0]), Traffic(**before[1])
            result = change(spending, traffic, self._now())
            pipeline.multi()
            for key, state in zip(keys, (spending, traffic), strict=True):
                pipeline.set(key, json.dumps(state, default=vars), ex=_KEPT_SECONDS)
            return result

        try:
            result: T = self._redis.transaction(attempt, *keys, value_from_callable=True)
        except self._failure as error:
            problem = type(error).__name__
            raise StoppedError(f"Redis failed ({problem}). Run again when it is back") from None
        return result

    def _now(self) -> float:
        """By Redis's clock, so that no two workers need agree on the hour."""
        if self._ahead is None:
            seconds, microseconds = self._redis.time()
            self._ahead = seconds + microseconds / 1e6 - time.monotonic()
        return time.monotonic() + self._ahead
