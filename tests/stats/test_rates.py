import numpy as np
import pytest

from regua.stats.rates import bounded_interval, effective_size, rate_interval
from regua.stats.reliability import pass_all_k, pass_at_k


def ends(interval):
    return pytest.approx((interval.low, interval.high), abs=1e-6)


@pytest.mark.parametrize(
    ("passed", "n", "interval"),
    [
        (160, 200, (0.739145, 0.849548)),
        (800, 1000, (0.774081, 0.823623)),
        (20, 20, (0.838875, 1)),
    ],
)
def test_independent_cases_get_wilsons_interval(passed, n, interval):
    assert ends(rate_interval([1] * passed + [0] * (n - passed), [1] * n)) == interval


def test_clusters_count_for_less_than_their_size():
    passes, sizes = [5] * 24 + [4, 3, 2, 1] * 4, [5] * 40
    assert effective_size(passes, sum(passes), sizes) == pytest.approx(69.443, abs=1e-3)
    assert ends(rate_interval(passes, sizes)) == (0.691354, 0.877195)


def test_one_family_says_nothing():
    assert ends(rate_interval([50], [50])) == (0, 1)


def test_unresolved_trials_widen_only_the_high_end():
    passes, unresolved, sizes = [1] * 6 + [0] * 4, [0] * 6 + [1] * 4, [1] * 10
    interval = bounded_interval(passes, unresolved, sizes)
    assert (interval.low, interval.high) == (rate_interval(passes, sizes).low, 1)


@pytest.mark.parametrize(("clusters", "size", "correlation"), [(40, 5, 0.3), (200, 5, 0.5)])
def test_the_interval_covers_the_true_rate_of_clustered_cases(clusters, size, correlation):
    random, spread, covered = np.random.default_rng(1), 1 / correlation - 1, 0
    for _ in range(2000):
        rates = random.beta(0.8 * spread, 0.2 * spread, clusters)
        interval = rate_interval(random.binomial(size, rates), [size] * clusters)
        covered += interval.low <= 0.8 <= interval.high
    assert 0.94 <= covered / 2000 <= 0.98


def test_three_passes_in_five_trials():
    assert (pass_at_k(3, 5, 2), pass_all_k(3, 5, 2)) == pytest.approx((0.9, 0.3))
    with pytest.raises(ValueError, match="k must be"):
        pass_at_k(3, 5, 6)
