import pytest

from regua.common.wording import span


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.811, 0.812, "81%"),
        (0.81, 0.83, "81–83%"),
        (0.9999, 1, "99.9–100%"),
        (0, 0.0001, "0–0.1%"),
    ],
)
def test_a_span_is_one_number_only_if_both_ends_read_the_same(low, high, shown):
    assert span(low, high, 0) == shown
