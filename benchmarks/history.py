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


def _one_more_day(lab: Lab, server: Server, days: int) -> Usage:
    used = regua_run(lab.root)
    require("Cases of the day", used.printed["results"][0]["n_cases"], DATASET)
    require("Calls of the day", server.take_counts()["calls"], DATASET)
    require("Days with a result", lab.column("SELECT count(*) FROM results"), [days + 1])
    # Its peak memory would be this process's, which has just lived through the days.
    times = f"{used.cpu:7.1f} s CPU {used.wall:7.1f} s wall"
    show(f"after {days} days, {used.printed['feedback'][0]['kept']:,} cases seen", times)
    return used


def history(folder: Path, scale: float) -> None:
    """One more day, with 100 new cases a day and a dataset of 500."""
    labs = {Lab(folder / "week"): WEEK, Lab(folder / "year"): max(scaled(YEAR, scale), WEEK)}
    with serving() as server:
        for lab, days in labs.items():
            _live_through(lab, server, days)
        week, year = (_one_more_day(lab, server, days) for lab, days in labs.items())
    judge_ratio("time against a week", year.wall / week.wall, 2)
