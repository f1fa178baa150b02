"""One more day's `regua run`, on stores that have lived through a week and through a year."""

from datetime import timedelta
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.loopback import Server, serving
from benchmarks.measure import Usage, judge_ratio, regua_run, require, scaled, show
from benchmarks.overhead import http_candidate
from benchmarks.synthetic import sentences
from regua import clock
from regua.store.catalog import refresh_catalogs
from tests.support.lab import EQUALS, Lab, day

WEEK, YEAR, CASES_A_DAY, DATASET = 7, 365, 100, 500


def _live_through(lab: Lab, server: Server, days: int) -> None:
    """Runs the stages for each past day, with the clock set back, and delivers today's file."""
    lab.configure(
        start=day(days).isoformat(),
        sources=[{"file": "*.jsonl"}],
        max_age=WEEK,
        max_cases=DATASET,
        candidates={"it": http_candidate(server)},
        checks=EQUALS,
    )
    texts, now = sentences((days + 1) * CASES_A_DAY), clock.now
    for ago in reversed(range(days + 1)):
        rows = [
            {"id": text.split()[-1], "time": day(ago), "input": text, "expected": "yes"}
            for text in islice(texts, CASES_A_DAY)
        ]
        lab.write(f"{day(ago)}.jsonl", rows)
        if ago:
            with patch.object(clock, "now", lambda ago=ago: now() - timedelta(days=ago)):
                lab.evaluate()
                lab.store.tidy(lab.name)
    refresh_catalogs(lab.store)
    server.take_counts()


def _one_more_day(folder: Path, server: Server, days: int) -> Usage:
    _live_through(lab := Lab(folder), server, days)
    used = regua_run(folder)
    require("Cases of the day", used.printed["results"][0]["n_cases"], DATASET)
    require("Calls of the day", server.take_counts()["calls"], DATASET)
    require("Days with a result", lab.column("SELECT count(*) FROM results"), [days + 1])
    show(f"after {days} days, {used.printed['feedback'][0]['kept']:,} cases seen", used)
    return used


def history(folder: Path, scale: float) -> None:
    """One more day, with 100 new cases a day and a dataset of 500."""
    with serving() as server:
        week = _one_more_day(folder / "week", server, WEEK)
        year = _one_more_day(folder / "year", server, max(scaled(YEAR, scale), WEEK))
    judge_ratio("time against a week", year.wall / week.wall, 2)
