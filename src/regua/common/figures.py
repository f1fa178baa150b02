"""Rates, differences and costs that errors or skips may have left open.

Each holds both of its ends and converts to no number, so it cannot be shown as a plain figure when
it is not one. Whatever a person reads of a run is written by one of these.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from regua.common.wording import dollars, percent, points, points_span, span

_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Bounded:
    least: float
    most: float
    """With every unresolved trial counted against it, and in its favour."""
    ci_low: float = 0
    ci_high: float = 1

    @property
    def is_open(self) -> bool:
        return self.most - self.least > _ROUNDING


class Rate(_Bounded):
    """Reads as 52.5%, or as 52.5–93.9%."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From a row of `results`, `slices`, `tries` or `production`."""
        return cls(row["pass_rate"], row["pass_rate_max"], row["ci_low"], row["ci_high"])

    @classmethod
    def by_traffic(cls, row: Mapping[str, Any]) -> Self:
        return cls(*(row[f"traffic_{end}"] for end in ("rate", "rate_max", "low", "high")))

    @property
    def failing(self) -> Self:
        return type(self)(1 - self.most, 1 - self.least, 1 - self.ci_high, 1 - self.ci_low)

    def text(self, digits: int = 1) -> str:
        return span(self.least, self.most, digits) if self.is_open else percent(self.least, digits)

    def interval(self, digits: int = 1) -> str:
        return span(self.ci_low, self.ci_high, digits)

    def with_interval(self, digits: int = 0) -> str:
        return f"{self.text(digits)} ({self.interval(digits).removesuffix('%')})"

    def __str__(self) -> str:
        return self.text()


class Change(_Bounded):
    """A difference in points. Reads as +2.0, or as −38.4 to +3.0."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From a row of `comparisons` or `experiments`."""
        return cls._stored(row, "diff", row["ci_low"], row["ci_high"])

    @classmethod
    def by_traffic(cls, row: Mapping[str, Any]) -> Self:
        return cls._stored(row, "traffic_diff", row["traffic_low"], row["traffic_high"])

    @classmethod
    def _stored(cls, row: Mapping[str, Any], name: str, low: float, high: float) -> Self:
        if row.get(f"{name}_min") is not None:
            return cls(row[f"{name}_min"], row[f"{name}_max"], low, high)
        # An older release stored no ends. They lie within the interval.
        least, most = (low, high) if row["unresolved"] else (row[name], row[name])
        return cls(least, most, low, high)

    def interval(self) -> str:
        return points_span(self.ci_low, self.ci_high)

    def __str__(self) -> str:
        return points_span(self.least, self.most) if self.is_open else points(self.least)


@dataclass(frozen=True)
class AtLeast:
    """A figure that is known only from below while trials are unresolved, such as a run's cost."""

    shown: str
    is_open: bool

    @classmethod
    def cost(cls, row: Mapping[str, Any]) -> Self:
        """From a row of `results`. A call that gave an error has no cost in it."""
        return cls(dollars(row["cost_usd"]), bool(row["unresolved"] and row["cost_usd"]))

    def __str__(self) -> str:
        return f"≥ {self.shown}" if self.is_open else self.shown
