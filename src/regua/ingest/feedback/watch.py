"""Signs that a feed has broken upstream although every row of it can be read."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

from regua.common import clock
from regua.ingest.feedback.stored import open_feedback
from regua.store.store import Store
from regua.suite.model import Suite

WATCHES = {
    "sources_active": "No source has been silent for longer than is usual for it.",
    "volume_steady": "No source gave under a third, or over three times, its usual rows in a day.",
    "label_mix_steady": "No label's or rating's share of a source moved by 20 points in a day.",
}
_HISTORY = timedelta(days=14)
_MIN_HISTORY = timedelta(days=7)
_MIN_ROWS = 20
_FACTOR = 3
_SHIFT = 0.2
_STANDARD_ERRORS = 4


def watch_feed(store: Store, suite: Suite, day: date) -> dict[str, list[str]]:
    """The warnings of each watch. It judges the last whole day, against the two weeks before."""
    day = min(day, clock.today() - timedelta(days=1))
    live = "time IS NOT NULL AND NOT curated AND origin = 'production'"
    with open_feedback(store, suite) as database:
        daily = database.execute(
            f"SELECT source, time::DATE, count(*) FROM feedback WHERE {live} GROUP BY ALL"
        ).fetchall()
        mixes = database.execute(
            f"""SELECT source, unnest(['label', 'rating']), unnest([md5(expected), rating]),
                       count_if(time::DATE = $1)::BIGINT, count_if(time::DATE < $1)::BIGINT
                FROM feedback WHERE {live} AND time::DATE BETWEEN $2 AND $1
                GROUP BY source, expected, rating""",
            [day, day - _HISTORY],
        ).fetchall()
    volumes: dict[str, Counter[date]] = defaultdict(Counter)
    for source, on, rows in daily:
        volumes[source][on] = rows
    shares: dict[tuple[str, str], tuple[Counter[str], Counter[str]]] = {}
    for source, field, value, now, before in mixes:
        tallies = shares.setdefault((source, field), (Counter(), Counter()))
        tallies[0][value] += now
        tallies[1][value] += before
    silent = {name: text for name, rows in volumes.items() for text in _silence(name, rows, day)}
    return {
        "sources_active": list(silent.values()),
        "volume_steady": [
            text
            for name, rows in volumes.items()
            if name not in silent
            for text in _swing(name, rows, day)
        ],
        "label_mix_steady": [
            text for key, tallies in shares.items() for text in _shift(*key, *tallies, day)
        ],
    }


def _silence(source: str, rows: Counter[date], day: date) -> Iterator[str]:
    """Weekends are allowed for: the silence has to be longer than any lately."""
    if not (earlier := sorted(on for on in rows if on <= day)) or rows[day + timedelta(days=1)]:
        return
    recent = [on for on in earlier if on > earlier[-1] - _HISTORY]
    longest = max(((later - on).days - 1 for on, later in pairwise(recent)), default=0)
    silent = (day - recent[-1]).days
    usual = sum(rows[on] for on in recent) / ((recent[-1] - recent[0]).days + 1)
    if len(recent) >= 3 and silent > longest and silent * usual >= _MIN_ROWS / 4:
        yield f"{source} has had no row since {recent[-1]}; it gave about {usual:,.0f} a day."


def _swing(source: str, rows: Counter[date], day: date) -> Iterator[str]:
    if (first := max(min(rows), day - _HISTORY)) > day - _MIN_HISTORY:
        return
    usual = [rows[on] for on in clock.days_between(first, day - timedelta(days=1))]
    low, high, now = min(usual), max(usual), rows[day]
    fell = now * _FACTOR < low and low - now >= _MIN_ROWS
    if fell or (now > high * _FACTOR and now - high >= _MIN_ROWS):
        yield f"{source} gave {now:,} rows on {day}, against {low:,} to {high:,} a day before."


def _shift(
    source: str, field: str, now: Counter[str], before: Counter[str], day: date
) -> Iterator[str]:
    n, m = now.total(), before.total()
    if min(n, m) < _MIN_ROWS:
        return
    value = max(sorted(now, key=str), key=lambda value: abs(now[value] / n - before[value] / m))
    pooled, change = (now[value] + before[value]) / (n + m), abs(now[value] / n - before[value] / m)
    error = math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    if change >= max(_SHIFT, _STANDARD_ERRORS * error):
        # A label may be held-out text, so it goes unnamed.
        what = f"no {field}" if value is None else "one label" if field == "label" else value
        yield (
            f"In {source}, rows with {what} went from {before[value] / m:.0%} to "
            f"{now[value] / n:.0%} on {day}."
        )
