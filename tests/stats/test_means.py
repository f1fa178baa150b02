import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from regua.stats import classes, means

NUMBERS = st.lists(st.integers(-5, 5) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=12)


@given(NUMBERS, st.sampled_from([0.5, 0.95]), st.integers(1, 3))
def test_an_interval_holds_its_value_and_has_a_width(numbers, share, size):
    values, family = np.array(numbers, float), np.arange(len(numbers)) // size
    for value, low, high in (
        means.mean(values, family),
        means.percentile(values, family, share),
        means.mean_difference(values, values, family),
    ):
        assert low <= value <= high
        assert 0 < high - low < np.inf


def coverage(estimate, truth, draws):
    return np.mean(
        [found.low <= truth <= found.high for found in (estimate() for _ in range(draws))]
    )


@pytest.mark.service
@pytest.mark.parametrize(("n", "size"), [(30, 1), (200, 1), (200, 5)])
def test_means_and_percentiles_cover_skewed_and_nearly_constant_data(n, size):
    chance, family = np.random.default_rng(17), np.arange(n) // size

    def normal():
        return (chance.normal(size=n)[family] + chance.normal(size=n)) / np.sqrt(2)

    def skewed_pair():
        shared = normal()
        return np.exp(shared), np.exp(0.8 * shared + 0.6 * normal() + 0.2)

    def nearly_five():
        return 5 - 3.0 * (ndtr(normal()) > 0.97)

    def tails():
        base, other = skewed_pair()
        before, after = (means.percentile(side, family, 0.95) for side in (base, other))
        above = (base > before.value) * 1.0, (other > after.value) * 1.0
        return means.combined(before, after, means.correlation(*above))

    for estimate, truth in [
        (lambda: means.mean(np.exp(normal()), family), np.exp(0.5)),
        (lambda: means.mean(nearly_five(), family, (1, 5)), 4.91),
        (lambda: means.mean(nearly_five(), family), 4.91),
        (lambda: means.percentile(np.exp(normal()), family, 0.5), 1),
        (lambda: means.percentile(np.exp(normal()), family, 0.95), np.exp(1.645)),
        (lambda: means.mean_difference(*skewed_pair(), family), np.exp(0.7) - np.exp(0.5)),
        (lambda: means.mean_difference(np.full(n, 5.0), nearly_five(), family), -0.09),
        (tails, np.exp(1.845) - np.exp(1.645)),
    ]:
        assert coverage(estimate, truth, 500) >= 0.91


@pytest.mark.service
@pytest.mark.parametrize(
    ("n", "size", "k", "right"), [(50, 1, 5, 0.98), (200, 1, 20, 0.7), (200, 5, 5, 0.8)]
)
def test_macro_f1_covers_rare_classes(n, size, k, right):
    chance, shares = np.random.default_rng(17), 1 / np.arange(1, k + 1)

    def runs(n, size):
        family = np.arange(n) // size
        label, guess = chance.choice(k, (2, n), p=shares / shares.sum())
        luck = ndtr((chance.normal(size=n)[family] + chance.normal(size=n)) / np.sqrt(2))
        answers = (np.where(luck < rate, label[family], guess) for rate in (right, right - 0.05))
        return [classes.Classified(label[family], answer, family) for answer in answers]

    base, other = (run.macro_f1(np.ones(400_000)) for run in runs(400_000, 1))
    assert coverage(lambda: classes.macro_f1(runs(n, size)[0]), base, 200) >= 0.91
    assert coverage(lambda: classes.macro_f1_difference(*runs(n, size)), other - base, 200) >= 0.91
