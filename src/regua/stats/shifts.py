"""Whether a daily rate has jumped, or is growing, by more than its days differ by chance."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from regua.stats.groups import log_tail

_MEDIAN_OF_A_SQUARE = NormalDist().inv_cdf(0.75) ** 2


class Count(NamedTuple):
    """One day's bad rows, and all its rows. Both shrink where rows are not independent."""

    bad: float
    n: float


def dispersion(days: Sequence[Count]) -> float:
    """How many times sampling's own variance the days show. It is 1 or more.

    It is taken from the steps between days, so a slow climb does not hide itself, and from their
    median if that is less, so one bad day does not hide the next.
    """
    bad, n = np.array(days, dtype=float).reshape(-1, 2).T
    if len(n) < 3 or not 0 < (rate := bad.sum() / n.sum()) < 1:
        return 1.0
    steps = np.diff(bad / n) ** 2 / (rate * (1 - rate) * (1 / n[1:] + 1 / n[:-1]))
    return max(min(float(steps.mean()), 2 * float(np.median(steps)) / _MEDIAN_OF_A_SQUARE), 1.0)


def jump_p(earlier: Sequence[Count], day: Count) -> float:
    """Fisher's one-sided p for the day against the earlier ones, at their dispersion."""
    scale = dispersion(earlier)
    bad, n = np.array([day, np.sum(earlier, axis=0)]).T / scale
    return math.exp(log_tail(bad[0], math.ceil(n[0]), bad[1], math.ceil(n[1])))


def growth_p(days: Sequence[Count], numbers: Sequence[int]) -> float:
    """Cochran and Armitage's one-sided p for a rising trend. `numbers` place the days in time."""
    bad, n = np.array(days, dtype=float).reshape(-1, 2).T
    # With so few of either kind, the normal curve is no guide.
    if len(n) < 3 or min(bad.sum(), (n - bad).sum()) < 10:
        return 1.0
    rate, time = bad.sum() / n.sum(), np.array(numbers) - np.average(numbers, weights=n)
    spread = rate * (1 - rate) * (n @ time**2) * dispersion(days)
    return NormalDist().cdf(-(bad @ time) / math.sqrt(spread))
