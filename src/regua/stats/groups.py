"""Finds the few features that account for failures, and none that chance would explain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regua.stats.rates import ALPHA

FEWEST_CASES, FEWEST_FAILURES = 5, 3
NO_GROUP = -1
_ROUNDING = 1e-6

Ints = NDArray[np.intp]


@dataclass(frozen=True)
class Found:
    features: list[int]
    """Each group's feature, in the order in which they were found."""
    p_values: list[float]
    """Multiplied by the number of features that were tried."""
    group: Ints
    """Each case's group, or NO_GROUP."""
    has_more: bool


def find_groups(
    failed: ArrayLike, family: Ints, case: Ints, feature: Ints, ladders: Ints, most: int
) -> Found:
    """Takes the feature whose failures are least likely by chance, removes its cases, and repeats.

    `failed` is each case's share of failed trials. `case` and `feature` list which case has which.
    Features on one ladder, such as "over 100 words" and "over 80 words", make one group between
    them. Where two fit equally well, the one with the lower number is taken.
    """
    cells = _Cells(np.asarray(failed, dtype=float), family, case, feature, len(ladders))
    group = np.full(len(family), NO_GROUP)
    features: list[int] = []
    p_values: list[float] = []
    while len(ladders):
        logs = np.round(cells.log_p(group == NO_GROUP), 6)
        best = int(np.argmin(logs))
        if (p_value := float(np.exp(logs[best])) * len(ladders)) >= ALPHA:
            break
        place = next((n for n, f in enumerate(features) if ladders[f] == ladders[best]), None)
        if place is not None:
            features[place] = best
        elif (place := len(features)) == most:
            return Found(features, p_values, group, has_more=True)
        else:
            features.append(best)
            p_values.append(p_value)
        members = case[feature == best]
        group[members[group[members] == NO_GROUP]] = place
    return Found(features, p_values, group, has_more=False)


class _Cells:
    """A family counts once among a feature's cases, and once among the rest, each time by the share
    of its cases there that fail. So twenty copies of one failure are one piece of evidence."""

    def __init__(self, failed: Any, family: Ints, case: Ints, feature: Ints, n: int) -> None:
        self._failed, self._family, self._n = failed, family, n
        is_alone = (np.bincount(family)[family] == 1)[case]
        self._alone = case[is_alone], feature[is_alone]
        self._case = case[~is_alone]
        cells = family[self._case].astype(np.int64) * max(n, 1) + feature[~is_alone]
        cells, self._cell = np.unique(cells, return_inverse=True)
        self._cell_family, self._cell_feature = np.divmod(cells, max(n, 1))

    def log_p(self, is_left: Any) -> Any:
        """Of each feature, among the cases that are left."""
        failed = self._failed * is_left
        size, fails = np.bincount(self._family, is_left), np.bincount(self._family, failed)
        share = fails / np.maximum(size, 1)
        case, feature = self._alone
        n, k = (np.bincount(feature, of[case], self._n) for of in (is_left, failed))
        held, held_fails = (np.bincount(self._cell, of[self._case]) for of in (is_left, failed))
        others, own = size[self._cell_family] - held, self._cell_family
        others_share = (fails[own] - held_fails) / np.maximum(others, 1)

        def total(of_cells: Any) -> Any:
            return np.bincount(self._cell_feature, of_cells * (held > 0), self._n)

        n_rest = np.count_nonzero(size) - n - total(others == 0)
        k_rest = share.sum() - k - total(share[own] - others_share)
        n, k = n + total(np.ones(len(held))), k + total(held_fails / np.maximum(held, 1))
        is_enough = (n >= FEWEST_CASES) & (k + _ROUNDING >= FEWEST_FAILURES)
        return np.where(is_enough, log_tail(k, n, k_rest, n_rest), 0)


def log_tail(k: Any, n: Any, k_rest: Any, n_rest: Any) -> Any:
    """The logarithm of Fisher's one-sided p: k or more failures among n, given the rest's.

    Fractions are rounded against the finding. The tail's terms fall faster than a geometric series,
    whose sum is taken, so the p is never too small and cannot underflow.
    """
    from scipy.special import gammaln

    def log_choose(among: Any, chosen: Any) -> Any:
        return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)

    k, k_rest = np.floor(k + _ROUNDING), np.clip(np.ceil(k_rest - _ROUNDING), 0, n_rest)
    first = log_choose(n, k) + log_choose(n_rest, k_rest) - log_choose(n + n_rest, k + k_rest)
    ratio = (n - k) * k_rest / ((k + 1) * (n_rest - k_rest + 1))
    is_falling = ratio < 1
    return np.where(is_falling, np.minimum(first - np.log1p(-ratio * is_falling), 0), 0)
