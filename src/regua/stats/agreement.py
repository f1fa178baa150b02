"""How far a judge agrees with people, and a rate corrected for its errors."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from regua.stats.rates import Interval, z_value


@dataclass(frozen=True)
class Confusion:
    """Positive is pass: `tp` good answers were passed, and `tn` bad ones were caught."""

    tp: int
    fn: int
    fp: int
    tn: int

    @classmethod
    def of(cls, truth: ArrayLike, verdicts: ArrayLike) -> "Confusion":
        good, passed = np.asarray(truth, dtype=bool), np.asarray(verdicts, dtype=bool)
        cells = (good & passed, good & ~passed, ~good & passed, ~good & ~passed)
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def kappa(self) -> float | None:
        """Cohen's. None where chance alone would give full agreement."""
        spread = (self.tp + self.fp) * (self.fp + self.tn) + (self.tp + self.fn) * (
            self.fn + self.tn
        )
        return 2 * (self.tp * self.tn - self.fn * self.fp) / spread if spread else None

    def corrected(self, rate: float, size: float) -> tuple[float, Interval] | None:
        """Rogan and Gladen's rate with Lang and Reiczigel's interval.

        None unless the judge is clearly better than chance.
        """
        if (spread := self._spread(rate, size)) is None:
            return None
        good, bad = self.tp + self.fn, self.fp + self.tn
        point = (rate + self.tn / bad - 1) / (self.tp / good + self.tn / bad - 1)
        # An interval around a centre past 100% would be cut to a sliver, and look certain.
        point, centre, half = _share(point), _share(spread[0]), spread[1]
        return point, Interval(min(_share(centre - half), point), max(_share(centre + half), point))

    def rules_out(self, least: float, most: float, size: float) -> bool:
        """Whether a raw rate between these two is more than such a judge gives to answers that are
        all good, or less than it gives to answers that are all bad."""
        low, high = self._spread(least, size), self._spread(most, size)
        return bool(low and high and (low[0] - low[1] > 1 or high[0] + high[1] < 0))

    def _spread(self, rate: float, size: float) -> tuple[float, float] | None:
        """The interval's centre and half its width, before it is cut to lie from 0 to 1."""
        z, good, bad = z_value(), self.tp + self.fn, self.fp + self.tn
        s, q = (self.tp + 1) / (good + 2), (self.tn + 1) / (bad + 2)
        v1, v0, youden = s * (1 - s) / (good + 2), q * (1 - q) / (bad + 2), s + q - 1
        if not (good and bad) or youden <= z * math.sqrt(v1 + v0):
            return None
        p = (rate * size + z * z / 2) / (size + z * z)
        t = (p + q - 1) / youden
        centre = t + 2 * z * z * (t * v1 - (1 - t) * v0)
        half = z * math.sqrt(p * (1 - p) / (size + z * z) + t * t * v1 + (1 - t) ** 2 * v0) / youden
        return centre, half


def _share(number: float) -> float:
    return min(max(number, 0.0), 1.0)


def length_bias(
    truth: ArrayLike, verdicts: ArrayLike, lengths: ArrayLike
) -> tuple[float, float] | None:
    """The correlation of length's rank with passing, among answers of equal merit; and its p."""
    good, passed = np.asarray(truth, dtype=bool), np.asarray(verdicts, dtype=float).copy()
    _, inverse, counts = np.unique(np.asarray(lengths), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse]
    for kind in (good, ~good):
        if kind.any():
            passed[kind] -= passed[kind].mean()
            ranks[kind] -= ranks[kind].mean()
    if (freedom := len(good) - 3) < 1 or not (passed.any() and ranks.any()):
        return None
    r = float(passed @ ranks / np.linalg.norm(passed) / np.linalg.norm(ranks))
    return r, float(2 * stdtr(freedom, -abs(r) * math.sqrt(freedom / max(1 - r * r, 1e-12))))


def weighted_kappa(one: ArrayLike, other: ArrayLike) -> float | None:
    """Cohen's with quadratic weights. None if the first rater gave every answer one score."""
    first, second = np.asarray(one, dtype=float), np.asarray(other, dtype=float)
    if not np.ptp(first):
        return None
    by_chance = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return float(1 - np.mean((first - second) ** 2) / by_chance)
