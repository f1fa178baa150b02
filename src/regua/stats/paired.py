"""The difference between two systems on the same cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regua.stats.rates import ALPHA, Interval, boundary, effective_size, z_value

_EXACT_STEPS = 3e8
_EDGE = 1e-12


@dataclass(frozen=True)
class Flips:
    """The shares of results that were fixed and broken, and how many independent ones they are."""

    fixed: float
    broken: float
    size: float

    @property
    def diff(self) -> float:
        return self.fixed - self.broken

    def z(self, diff: float = 0) -> float:
        """Tango's score statistic for the claim that the true difference is `diff`."""
        b = -self.fixed - self.broken + (2 - self.diff) * diff
        broken = (math.sqrt(max(b * b + 8 * self.broken * diff * (1 - diff), 0)) - b) / 4
        variance = 2 * broken + diff * (1 - diff)
        return (self.diff - diff) * math.sqrt(self.size / max(variance, _EDGE**2))

    def interval(self, alpha: float = ALPHA) -> Interval:
        limit = z_value(alpha)

        def end(sign: int) -> float:
            def is_ruled_out(diff: float) -> bool:
                return -sign * self.z(diff) > limit

            far = sign * (1 - _EDGE)
            return boundary(is_ruled_out, self.diff, far) if is_ruled_out(far) else sign

        return Interval(end(-1), end(1))


@dataclass(frozen=True)
class Pairs:
    """For each case: its family's number, and each system's passes and trials."""

    family: NDArray[np.intp]
    base: NDArray[np.int64]
    base_trials: NDArray[np.int64]
    other: NDArray[np.int64]
    other_trials: NDArray[np.int64]

    def flips(self, alpha: float = ALPHA) -> Flips:
        a, b = self.base / self.base_trials, self.other / self.other_trials
        trials = np.minimum(self.base_trials, self.other_trials)
        fixed, broken = trials * b * (1 - a), trials * a * (1 - b)
        sums, sizes = np.bincount(self.family, fixed - broken), np.bincount(self.family, trials)
        size = effective_size(sums, (fixed + broken).sum(), sizes, lowest=-1, alpha=alpha)
        return Flips(float(fixed.sum() / trials.sum()), float(broken.sum() / trials.sum()), size)

    def p_value(self) -> float:
        a, b = self.base / self.base_trials, self.other / self.other_trials
        trials = np.minimum(self.base_trials, self.other_trials)
        # Counted in these steps, every family's sum is a whole number.
        steps = math.lcm(*np.unique([self.base_trials, self.other_trials]).tolist())
        return sign_flip(np.rint(np.bincount(self.family, trials * (b - a)) * min(steps, 10**6)))


def sign_flip(sums: ArrayLike) -> float:
    """The two-sided chance of so large a total, if each whole-number sum had a random sign."""
    from scipy.special import bdtr, ndtr  # Only here, so that a try need not import it.

    signed = np.asarray(sums, dtype=np.int64)
    if not signed.sum():
        return 1.0
    signed = signed[signed != 0] // np.gcd.reduce(signed)
    sizes, smaller = np.abs(signed), int(min(signed[signed > 0].sum(), -signed[signed < 0].sum()))
    if sizes.max() == 1:
        return min(2 * float(bdtr(smaller, len(sizes), 0.5)), 1.0)
    if len(sizes) * smaller > _EXACT_STEPS:
        return 2 * float(ndtr(-abs(signed.sum()) / np.linalg.norm(sizes)))
    chances = np.zeros(smaller + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[: max(len(chances) - size, 0)].copy()
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(value), 1.0) for value in raised[np.argsort(order)]]


def unpaired(one: float, around_one: Interval, other: float, around_other: Interval) -> Interval:
    """Newcombe's interval for `one` minus `other`, two rates on different cases."""
    below = math.hypot(one - around_one.low, around_other.high - other)
    above = math.hypot(around_one.high - one, other - around_other.low)
    return Interval(one - other - below, one - other + above)
