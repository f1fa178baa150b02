from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from regua.files.rows import BadValueError
from regua.files.times import AmbiguousDateError, read_time
from regua.kinds.sources.ratings import Scale, read_rating

MOMENT = datetime.fromisoformat("2026-09-13T15:00:00")
SAO_PAULO = ZoneInfo("America/Sao_Paulo")


@pytest.mark.parametrize(
    "value",
    [
        "2026-09-13T15:00:00Z",
        "2026-09-13 12:00",
        "2026-09-13T17:00:00+02:00",
        1789311600,
        "1789311600000",
        "46278.5",
        "46278,5",
        "13/09/2026 12:00",
        "9/13/26 12:00 PM",
        "13.09.2026 12:00:00",
        "Sep 13, 2026 12:00 GMT-3",
    ],
)
def test_every_spelling_of_a_time_gives_that_time(value):
    assert read_time(value, SAO_PAULO, None) == MOMENT


def test_a_date_that_could_be_either_names_the_setting():
    with pytest.raises(AmbiguousDateError, match="dates: day_first"):
        read_time("01/02/2026", UTC, None)
    assert read_time("01/02/2026", UTC, "day_first").month == 2
    assert read_time("01/02/2026", UTC, "month_first").month == 1


@pytest.mark.parametrize(
    "value", ["soon", "12:30", "March 3", "0", "13/09/2026", "2026-09-13 12:00 IST"]
)
def test_an_unclear_time_is_never_guessed(value):
    with pytest.raises(BadValueError):
        read_time(value, UTC, "month_first")


@pytest.mark.parametrize(
    ("rating", "values"),
    [
        ("up", ["👍", "👍🏽", "Up", "YES", "sim", True, 1, "+1", "thumbs up", 1.0]),
        ("down", ["👎", "down", "No", "NÃO", "nao", False, -1, "−1"]),
        ("up", ["👍 Yes", "Helpful 👍🏽", "liked", "Yes, helpful!", "✅", ":+1:", ":thumbsup:"]),
        ("down", ["👎 No", "Not helpful", "not_useful", "disliked", "👎 Not helpful", "Não útil"]),
        ("escalated", ["Escalated", "escalation"]),
    ],
)
def test_every_spelling_of_a_rating(rating, values):
    assert {read_rating(value, None) for value in values} == {rating}


def test_numbers_need_a_scale():
    ratings = [read_rating(stars, Scale(min=1, max=5)) for stars in range(1, 6)]
    assert ratings == ["down", "down", "neutral", "up", "up"]
    assert read_rating(0, Scale(min=0, max=1)) == "down"
    for value, scale in [(0, None), (4, None), (6, Scale(min=1, max=5)), ("meh", None)]:
        with pytest.raises(BadValueError):
            read_rating(value, scale)


@pytest.mark.parametrize("value", ["👍 No", "not bad", "no good", "good?", "-", "1/5", "not rated"])
def test_a_rating_that_could_mean_either_is_not_guessed(value):
    with pytest.raises(BadValueError, match="name it in ratings"):
        read_rating(value, None)
