"""Holds a suite's calls to its daily budget."""

import asyncio
from dataclasses import dataclass
from typing import Any

from regua import clock
from regua.store.store import Store
from regua.store.tables.runs import SPEND
from regua.suite.blocks import Budget

_ROUNDING = 1e-9


class StoppedError(Exception):
    """No more calls may be sent. The message quotes no case, since results show it to all."""


@dataclass
class Spent:
    calls: int = 0
    usd: float = 0.0


def spent_today(store: Store, suite: str, **keys: Any) -> Spent:
    rows = list(store.select(SPEND, suite, paid_on=clock.today(), **keys).rows())
    return Spent(sum(row["calls"] for row in rows), sum(row["charged_usd"] for row in rows))


class Meter:
    """Admits a call only if the budget would hold with every call in flight at its dearest."""

    def __init__(self, budget: Budget | None, spent: Spent, usual_cost: float) -> None:
        self._budget, self._spent, self._day = budget, spent, clock.today()
        self._dearest, self._measured, self._in_flight = usual_cost, False, 0
        self._landed = asyncio.Event()

    def admit(self, estimate: float) -> bool:
        """False if the call must wait for another to land. Raises StoppedError if it never can."""
        if self._budget and self._must_wait(self._budget, estimate):
            return False
        self._spent.calls += 1
        self._in_flight += 1
        return True

    async def next_landing(self) -> None:
        self._landed.clear()
        await self._landed.wait()

    def settle(self, cost: float | None) -> None:
        """None for a call that gave no answer."""
        self._in_flight -= 1
        if cost is not None:
            self._spent.usd += cost
            self._dearest, self._measured = max(self._dearest, cost), True
        self._landed.set()

    def _must_wait(self, budget: Budget, estimate: float) -> bool:
        if (today := clock.today()) != self._day:
            self._day, self._spent = today, Spent()
        if budget.calls is not None and self._spent.calls >= budget.calls:
            raise _over(f"{budget.calls:,} calls")
        if budget.usd is None:
            return False
        reserved = (self._in_flight + 1) * max(self._dearest, estimate)
        fits = not reserved or self._spent.usd + reserved <= budget.usd + _ROUNDING
        if not fits and not self._in_flight:
            raise _over(f"${budget.usd:g}")
        # Until one call has been priced, there is no telling what several would cost.
        return not fits or (self._in_flight > 0 and not self._measured)


def _over(limit: str) -> StoppedError:
    return StoppedError(f"today's budget of {limit} is spent. Raise budget, or run again tomorrow")
