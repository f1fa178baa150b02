import math

import numpy as np
import pytest
from scipy.stats import hypergeom

from regua.stats.groups import find_groups, log_tail

N = 2000


def words(chance, n=N):
    """About twelve words a case, of a vocabulary in which a few are common."""
    held = np.unique(np.repeat(np.arange(n), 12) * 800 + chance.zipf(1.3, 12 * n) % 800)
    return np.divmod(held, 800)


def found(failed, family, case, feature):
    return find_groups(failed, family, case, feature, np.arange(feature.max() + 1), 10)


def test_the_tail_is_never_below_fishers_and_is_close_to_it_where_it_matters():
    chance = np.random.default_rng(0)
    n, n_rest = chance.integers(5, 300, 500), chance.integers(5, 3000, 500)
    k, k_rest = chance.binomial(n, chance.random(500)), chance.binomial(n_rest, 0.1)
    exact = hypergeom.sf(k - 1, n + n_rest, k + k_rest, n)
    ours = np.exp(log_tail(k, n, k_rest, n_rest))
    assert np.all(ours >= exact * (1 - 1e-6))
    assert ours[exact < 1e-3] == pytest.approx(exact[exact < 1e-3], rel=0.1, abs=1e-300)
    assert -math.inf < log_tail(50_000, 50_000, 0, 50_000) < -60_000


@pytest.mark.parametrize("copies", [1, 10])
def test_random_failures_give_no_group_even_when_families_fail_together(copies):
    chance = np.random.default_rng(1)
    family = np.repeat(np.arange(N // copies), copies)
    of_family, feature = words(chance, N // copies)
    case = (of_family[:, None] * copies + np.arange(copies)).ravel()
    draws = (chance.random(N // copies)[family] < 0.1 for _ in range(200))
    alarms = sum(bool(found(one, family, case, feature.repeat(copies)).features) for one in draws)
    assert alarms <= 10


def test_a_cause_of_thirty_failures_comes_first():
    chance, firsts = np.random.default_rng(2), 0
    case, feature = words(chance)
    case, feature = np.append(case, np.arange(30)), np.append(feature, [800] * 30)
    for _ in range(50):
        failed = (chance.random(N) < 0.1) | (np.arange(N) < 30)
        firsts += found(failed, np.arange(N), case, feature).features[:1] == [800]
    assert firsts >= 45


def test_one_family_is_one_piece_of_evidence_however_large():
    family = np.maximum(np.arange(500) - 99, 0)
    assert not found(family == 0, family, np.arange(100), np.zeros(100, dtype=int)).features


def test_steps_of_one_ladder_make_one_group():
    failed = (np.arange(1000) < 40) | ((np.arange(1000) < 100) & (np.arange(1000) % 5 == 0))
    case, feature = np.append(np.arange(40), np.arange(100)), np.repeat([0, 1], [40, 100])
    apart, together = (
        find_groups(failed, np.arange(1000), case, feature, np.array(ladders), 10)
        for ladders in ([0, 1], [0, 0])
    )
    assert (sorted(apart.features), together.features) in (([0, 1], [1]), ([1], [1]))
    assert np.array_equal(together.group == 0, np.arange(1000) < 100)
