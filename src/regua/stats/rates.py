"""A rate's interval, with families of near-duplicates and repeated trials as clusters."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


def z_value(alpha: float = ALPHA) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


def wilson(rate: float, n: float, alpha: float = ALPHA) -> Interval:
    if n <= 0:
        return Interval(0.0, 1.0)
    z = z_value(alpha)
    centre = rate + z * z / (2 * n)
    half = z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return Interval(
        0.0 if rate <= 0 else (centre - half) / scale,
        1.0 if rate >= 1 else (centre + half) / scale,
    )


def effective_size(
    sums: ArrayLike, squares: float, sizes: ArrayLike, *, lowest: float = 0, alpha: float = ALPHA
) -> float:
    """How many independent results the clustered ones are worth.

    Each result lies between `lowest` and 1; `sums` and `sizes` are by cluster, and `squares` is
    the sum of every result squared. Two imaginary clusters, one at each extreme, are added before
    the design effect is measured: without them, clusters that happen to agree look independent.
    """
    sums, sizes = np.asarray(sums, dtype=float), np.asarray(sizes, dtype=float)
    n, clusters = float(sizes.sum()), len(sizes)
    if n == clusters:
        return n
    if clusters < 2:
        return 0.0
    from scipy.special import stdtrit  # It is a tenth of a try's time, and most need none of it.

    pad = float(sizes @ sizes) / n
    sums, sizes = np.append(sums, [pad, lowest * pad]), np.append(sizes, [pad, pad])
    padded = n + 2 * pad
    mean = sums.sum() / padded
    variance = (squares + pad * (1 + lowest * lowest)) / padded - mean * mean
    design_effect = max(float(((sums - mean * sizes) ** 2).sum() / (padded * variance)), 1.0)
    few_clusters = stdtrit(n - 1, 1 - alpha / 2) / stdtrit(clusters - 1, 1 - alpha / 2)
    return float(n / design_effect * few_clusters**2)


def rate_interval(passes: ArrayLike, sizes: ArrayLike, alpha: float = ALPHA) -> Interval:
    """Wilson's interval at the effective size, from each cluster's passes and results."""
    total, n = float(np.sum(passes)), float(np.sum(sizes))
    if n == 0:
        return Interval(0.0, 1.0)
    return wilson(total / n, effective_size(passes, total, sizes, alpha=alpha), alpha)


def clustered_rate(held: Sequence[bool], clusters: Sequence[str]) -> tuple[float | None, Interval]:
    """From single results, and the name of each one's cluster."""
    if not held:
        return None, Interval(0.0, 1.0)
    numbers = np.unique(clusters, return_inverse=True)[1]
    return float(np.mean(held)), rate_interval(np.bincount(numbers, held), np.bincount(numbers))


def bounded_interval(
    passes: ArrayLike, unresolved: ArrayLike, sizes: ArrayLike, alpha: float = ALPHA
) -> Interval:
    """The low end counts unresolved results as failures, and the high end as passes."""
    return Interval(
        rate_interval(passes, sizes, alpha).low,
        rate_interval(np.add(passes, unresolved), sizes, alpha).high,
    )


def boundary(holds: Callable[[float], bool], start: float, end: float) -> float:
    """Where something that is false at `start` comes to hold, on the way to `end`."""
    # SciPy's solvers take longer to import than all of a run's intervals take this way.
    step = (end - start) / (steps := 1 << 44)
    return start + step * bisect_left(range(steps), True, key=lambda n: holds(start + step * n))
