import numpy as np
import pytest

from regua.stats.agreement import Confusion, length_bias


def test_the_reference_correction():
    rate, interval = Confusion(tp=45, fn=5, fp=10, tn=40).corrected(0.8, 200)
    assert (rate, interval.low, interval.high) == pytest.approx((0.857143, 0.735055, 1), abs=1e-6)


@pytest.mark.parametrize("cells", [(90, 0, 10, 0), (6, 4, 4, 6), (50, 0, 0, 0)])
def test_a_judge_not_clearly_better_than_chance_corrects_nothing(cells):
    assert Confusion(*cells).corrected(0.8, 200) is None


def test_the_corrected_interval_covers_the_true_rate():
    random, covered = np.random.default_rng(4), 0
    for _ in range(2000):
        tp, tn, passed = random.binomial([50, 50, 200], [0.9, 0.8, 0.7 * 0.9 + 0.3 * 0.2])
        _, interval = Confusion(tp, 50 - tp, 50 - tn, tn).corrected(passed / 200, 200)
        covered += interval.low <= 0.7 <= interval.high
    assert 0.94 <= covered / 2000 <= 0.98


def test_length_counts_only_among_answers_of_equal_merit():
    random = np.random.default_rng(5)
    good = np.arange(400) % 2 == 0
    lengths = random.integers(10, 100, 400) + 200 * good
    fair = good ^ (random.random(400) < 0.1)
    assert length_bias(good, fair, lengths)[1] > 0.05
    correlation, p_value = length_bias(good, good | (lengths > 70), lengths)
    assert (correlation > 0.3, p_value < 1e-6) == (True, True)


def test_a_rate_at_the_edge_of_what_a_judge_can_give_keeps_a_real_interval():
    judge = Confusion(tp=47, fn=3, fp=5, tn=45)
    rate, interval = judge.corrected(0.99, 200)
    assert (rate, judge.rules_out(0.99, 0.99, 200)) == (1, False)
    assert interval.low < 0.95
    assert Confusion(tp=80, fn=20, fp=10, tn=90).rules_out(1, 1, 200)
    assert not Confusion(tp=90, fn=10, fp=20, tn=80).rules_out(0, 0.5, 200)
