"""What the overview and the report show of production."""

from dataclasses import dataclass
from datetime import date

from regua.analysis.production import (
    SHOWN_FOR,
    History,
    Series,
    last_day,
    read_history,
)
from regua.evaluation.production.sample import Row
from regua.stats.rates import wilson
from regua.store.store import Store
from regua.store.tables.production import PRODUCTION_METRICS
from regua.suite.model import Suite

__all__ = ["Production", "Series", "read_production"]


@dataclass(frozen=True)
class Production:
    history: History
    graded: list[Row]
    """The days' totals that are alike enough to draw as one line, and that have a pass rate."""
    thumbs: list[Row]
    """Each day's thumbs-down rate, as `value` with its interval."""
    modes: list[Series]
    """Failure modes and checks: those that have jumped, and then the fastest growing."""
    slices: list[Series]
    metrics: dict[str, list[Row]]
    """Each number's days, oldest first."""


def read_production(store: Store, suite: Suite, until: date | None) -> Production | None:
    """Up to the last day that was monitored."""
    day = last_day(store, suite.name, until or date.max)
    if not (history := read_history(store, suite.name, day) if day and suite.monitor else None):
        return None
    shifted, last = {one.key for one in history.shifts}, history.totals[-1]
    ranked = sorted(history.series, key=lambda one: (one.key not in shifted, one.growth_p, one.key))
    parts = [one for one in ranked if one.latest]
    alike = [row for row in history.totals if row["filtered"] == last["filtered"]]
    return Production(
        history,
        [r for r in alike if r["n"] and r["checks_fingerprint"] == last["checks_fingerprint"]],
        [_thumbs(row) for row in alike if row["rated"]],
        [one for one in parts if one.is_of_a_check],
        [one for one in parts if one.is_a_slice],
        _metrics(store, suite, history.day),
    )


def _thumbs(row: Row) -> Row:
    interval = wilson(rate := row["rated_down"] / row["rated"], row["rated"])
    return {"day": row["day"], "value": rate, "ci_low": interval.low, "ci_high": interval.high}


def _metrics(store: Store, suite: Suite, day: date) -> dict[str, list[Row]]:
    first, last = (day - SHOWN_FOR).isoformat(), day.isoformat()
    files = store.select(PRODUCTION_METRICS, suite.name)
    rows = [*files.where(lambda file: first < file.keys["day"] <= last).rows()]
    rows.sort(key=lambda row: row["day"])
    now = {row["metric"]: row["fingerprint"] for row in rows if row["day"] == day}
    return {
        name: [row for row in rows if (row["metric"], row["fingerprint"]) == (name, fingerprint)]
        for name, fingerprint in now.items()
    }
