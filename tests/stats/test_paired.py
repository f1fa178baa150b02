from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.stats.paired import Flips, Pairs, holm, sign_flip, unpaired
from regua.stats.power import first_size, paired_size, smallest_difference, unpaired_size
from regua.stats.rates import wilson


def pairs(base, other, family=None, trials=1):
    n = np.full(len(base), trials)
    family = np.arange(len(base)) if family is None else family
    return Pairs(family, np.array(base), n, np.array(other), n)


def test_fourteen_fixed_and_eight_broken_of_two_hundred():
    both = pairs([0] * 14 + [1] * 186, [1] * 14 + [0] * 8 + [1] * 178)
    interval = both.flips().interval()
    found = (both.flips().diff, interval.low, interval.high, both.p_value())
    assert found == pytest.approx((0.03, -0.017179, 0.079996, 0.286279), abs=1e-6)


@pytest.mark.parametrize(("margin", "cases"), [(0.05, 73), (0.02, 189)])
def test_a_margin_needs_cases_even_with_no_flips(margin, cases):
    assert first_size(lambda n: Flips(0, 0, n).interval().low > -margin) == cases


@pytest.mark.parametrize(
    ("flips", "ends"), [(Flips(1, 0, 9), (0.4017, 1)), (Flips(0, 0, 0), (-1, 1))]
)
def test_the_extremes(flips, ends):
    assert (flips.interval().low, flips.interval().high) == pytest.approx(ends, abs=1e-4)


def test_holm():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])


def test_sample_sizes():
    assert (unpaired_size(0.8, 0.83, 0.8), paired_size(0.03, 0.11, 0.8)) == (2629, 957)
    assert smallest_difference(957, 0.11, 0.8) == pytest.approx(0.03, abs=1e-4)
    assert smallest_difference(3, 0.11, 0.8) is None


def test_newcombes_published_example():
    interval = unpaired(56 / 70, wilson(56 / 70, 70), 48 / 80, wilson(48 / 80, 80))
    assert (interval.low, interval.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=9))
def test_the_sign_flip_test_is_what_trying_every_sign_gives(sums):
    totals = np.array(list(product([-1, 1], repeat=len(sums)))) @ sums
    assert sign_flip(sums) == pytest.approx(np.mean(abs(totals) >= abs(sum(sums))))


@pytest.mark.parametrize(("families", "size", "trials"), [(200, 1, 1), (40, 5, 1), (100, 1, 5)])
def test_the_interval_covers_a_true_difference(families, size, trials):
    random, covered = np.random.default_rng(2), 0
    family = np.repeat(np.arange(families), size)
    for _ in range(1000):
        base, other = (
            random.binomial(trials, random.beta(a, 2 - a, families)[family]) for a in (1.6, 1.5)
        )
        interval = pairs(base, other, family, trials).flips().interval()
        covered += interval.low <= -0.05 <= interval.high
    assert 0.935 <= covered / 1000 <= 0.99


@pytest.mark.parametrize(
    ("cases", "loss", "chance"),
    [(50, 0, 0.12), (200, 0, 0.56), (1000, 0, 0.998), (1000, 0.05, 0.02)],
)
def test_how_often_a_margin_of_five_points_is_passed(cases, loss, chance):
    shares = [0.05 - loss / 2, 0.05 + loss / 2, 0.9]
    draws = np.random.default_rng(3).multinomial(cases, shares, 3000) / cases
    passed = np.mean(
        [Flips(fixed, broken, cases).interval().low > -0.05 for fixed, broken, _ in draws]
    )
    assert passed == pytest.approx(chance, abs=0.01 if loss else 0.025)
