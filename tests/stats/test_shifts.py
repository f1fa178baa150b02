import numpy as np
import pytest

from regua.stats.shifts import Count, growth_p, jump_p


def days(chance, rates, n=500):
    return [Count(chance.binomial(n, rate), n) for rate in np.clip(rates, 0, 1)]


def share_of_jumps(chance, rates, draws=1000):
    drawn = (days(chance, rates()) for _ in range(draws))
    return np.mean([jump_p(one[:-1], one[-1]) < 0.01 for one in drawn])


@pytest.mark.parametrize(("rate", "history"), [(0.1, 14), (0.01, 14), (0.3, 1)])
def test_a_steady_rate_seldom_jumps(rate, history):
    assert share_of_jumps(np.random.default_rng(0), lambda: [rate] * (history + 1)) <= 0.015


def test_days_that_differ_anyway_raise_the_bar():
    chance = np.random.default_rng(1)
    assert share_of_jumps(chance, lambda: chance.normal(0.15, 0.04, 15)) < 0.04


def test_a_doubling_is_found_even_after_an_outage():
    chance = np.random.default_rng(2)
    assert share_of_jumps(chance, lambda: [0.1] * 14 + [0.2], 200) > 0.95
    assert share_of_jumps(chance, lambda: [0.05] * 5 + [0.6] + [0.05] * 8 + [0.3], 200) > 0.9


def test_a_slow_climb_is_growth_and_a_level_is_not():
    chance = np.random.default_rng(3)
    assert growth_p(days(chance, np.linspace(0.05, 0.12, 14)), range(14)) < 0.001
    assert (
        np.mean([growth_p(days(chance, [0.1] * 14), range(14)) < 0.05 for _ in range(400)]) < 0.06
    )
