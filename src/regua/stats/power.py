"""How many independent cases a question needs."""

import math
from collections.abc import Callable

from scipy.special import ndtri

from regua.stats.rates import boundary, z_value

MAX_CASES = 10_000_000


def unpaired_size(rate: float, other: float, power: float) -> int:
    """For each of two systems, on different cases."""
    mean = (rate + other) / 2
    if_equal, if_not = 2 * mean * (1 - mean), rate * (1 - rate) + other * (1 - other)
    return math.ceil(_size(if_equal, if_not, other - rate, power))


def paired_size(diff: float, flips: float, power: float) -> int:
    """`flips` is the share of cases on which the two disagree. It cannot be below `diff`."""
    return math.ceil(_paired(diff, flips, power))


def smallest_difference(size: float, flips: float, power: float) -> float | None:
    """What so many paired cases can detect. None if they can detect nothing."""
    if _paired(1, flips, power) >= size:
        return None
    return boundary(lambda diff: _paired(diff, flips, power) <= size, 1e-9, 1)


def first_size(is_enough: Callable[[int], bool], above: int = 0) -> int | None:
    """The fewest cases that are enough, where more never hurts. None past MAX_CASES."""
    low, high = above, MAX_CASES
    if not is_enough(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def _paired(diff: float, flips: float, power: float) -> float:
    flips = max(flips, abs(diff))
    return _size(flips, flips - diff * diff, diff, power)


def _size(variance_if_equal: float, variance_if_not: float, diff: float, power: float) -> float:
    spread = z_value() * math.sqrt(variance_if_equal) + ndtri(power) * math.sqrt(variance_if_not)
    return float(spread / diff) ** 2
