"""Production over time: what has jumped on a day, and what is growing."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from regua.common.wording import count, percent, shorten
from regua.evaluation.production.sample import WHOLE, Row, Slice
from regua.ingest.versions.weights import OTHER
from regua.stats.rates import ALPHA
from regua.stats.shifts import Count, growth_p, jump_p
from regua.store.schema import ERASED
from regua.store.store import Store
from regua.store.tables.production import PRODUCTION

FALSE_ALARMS = 0.01
"""The most often that a grading of a steady day shows any shift."""
COMPARED_WITH = timedelta(days=14)
SHOWN_FOR = timedelta(days=28)
THUMBS: Slice = ("rating", "down")
SKIPS: Slice = ("status", "skipped")
"""A product that has stopped answering fails no check."""
_NAMES = {WHOLE: "all answers", THUMBS: "thumbs-down", SKIPS: "skips"}


@dataclass(frozen=True)
class Series:
    """One failure rate, or the thumbs-down rate, up to a day."""

    key: Slice
    rows: list[Row]
    """Oldest first. Each has a count."""
    day: date

    @property
    def name(self) -> str:
        dimension, value = self.key
        if self.key in _NAMES:
            return _NAMES[self.key]
        if dimension.startswith("metadata."):
            return f"{dimension.removeprefix('metadata.')} = {shorten(value, 60)}"
        return f"{dimension.replace('_', ' ')} {shorten(value, 60)}"

    @property
    def is_of_a_check(self) -> bool:
        return self.key[0] in ("failure_mode", "check")

    @property
    def is_a_slice(self) -> bool:
        return not self.is_of_a_check and self.key not in _NAMES

    @property
    def latest(self) -> Row | None:
        return self.rows[-1] if self.rows[-1]["day"] == self.day else None

    @property
    def earlier(self) -> list[Row]:
        return [row for row in self.rows if self.day - COMPARED_WITH <= row["day"] < self.day]

    def rate(self, rows: list[Row]) -> float:
        """Of the rows that were resolved."""
        bad, n = (sum(part) for part in zip(*(_counts(self.key, r) for r in rows), strict=True))
        return float(bad / n)

    @cached_property
    def jump_p(self) -> float:
        if not (self.latest and self.earlier):
            return 1.0
        return jump_p([*map(self._count, self.earlier)], self._count(self.latest))

    @cached_property
    def growth_p(self) -> float:
        return growth_p([*map(self._count, self.rows)], [r["day"].toordinal() for r in self.rows])

    def __str__(self) -> str:
        bad, n = _counts(self.key, self.rows[-1])
        what = {
            THUMBS: f"{percent(bad / n)} of {count(n, 'rating')} are thumbs-down",
            SKIPS: f"{percent(bad / n)} of {count(n, 'sampled row')} lack an answer or other data",
        }.get(self.key, f"{self.name}: {percent(bad / n)} of {count(n, 'graded row')} fail")
        days = count(len(self.earlier), "day")
        return f"{what}, against {percent(self.rate(self.earlier))} on the {days} before"

    def _count(self, row: Row) -> Count:
        worth = 1 if self.key == THUMBS else max(row["size"], 1) / row["n"]
        return Count(*(number * worth for number in _counts(self.key, row)))


@dataclass(frozen=True)
class History:
    day: date
    totals: list[Row]
    """Each day's whole, oldest first, whatever graded it."""
    series: list[Series]
    """A failure rate is only of the days that its latest checks graded."""

    @property
    def shifts(self) -> list[Series]:
        """Those that are clearly worse on the day than before it. Modes and checks come first."""
        tested = [one for one in self.series if one.latest and one.earlier]
        found = [one for one in tested if one.jump_p * len(tested) < FALSE_ALARMS]
        return sorted(found, key=lambda one: (not one.is_of_a_check, one.jump_p))

    def is_growing(self, one: Series) -> bool:
        return one.growth_p * len(self.series) < ALPHA


def last_day(store: Store, suite: str, until: date = date.max) -> date | None:
    days = (date.fromisoformat(file.keys["day"]) for file in store.select(PRODUCTION, suite).files)
    return max((day for day in days if day <= until), default=None)


def read_history(store: Store, suite: str, day: date) -> History | None:
    """None if the day has not been graded."""
    first, last = (day - SHOWN_FOR).isoformat(), day.isoformat()
    files = store.select(PRODUCTION, suite).where(lambda file: first < file.keys["day"] <= last)
    rows = sorted(files.rows(), key=lambda row: row["day"])
    totals = [row for row in rows if row["dimension"] == WHOLE[0]]
    if not totals or totals[-1]["day"] != day:
        return None
    found = defaultdict(list)
    graded_by = {(row["dimension"], row["value"]): row["checks_fingerprint"] for row in rows}
    for row in (row for row in rows if row["filtered"] == totals[-1]["filtered"]):
        key = row["dimension"], row["value"]
        is_alike = row["checks_fingerprint"] == graded_by[key]
        # Which values are among the others changes from day to day.
        is_a_mix = key[0].startswith("metadata.") and key[1] in (OTHER, ERASED)
        own_checks = [key, SKIPS] if key == WHOLE else [key]
        for own in own_checks * (is_alike and not is_a_mix) + [THUMBS] * (key == WHOLE):
            if _counts(own, row)[1]:
                found[own].append(row)
    # A mode that one check measures is the same series as that check.
    shapes = {
        key: [(r["day"], r["n"], *_counts(key, r)) for r in own] for key, own in found.items()
    }
    modes = [
        shape
        for key, shape in shapes.items()
        if key[0] == "failure_mode" and any(s[2] for s in shape)
    ]
    kept = (key for key in found if key[0] != "check" or shapes[key] not in modes)
    return History(day, totals, [Series(key, found[key], day) for key in kept])


def _counts(key: Slice, row: Row) -> tuple[int, int]:
    if key == THUMBS:
        return row["rated_down"], row["rated"]
    if key == SKIPS:
        return row["skipped"], row["n"]
    return row["failed"], row["passed"] + row["failed"]
