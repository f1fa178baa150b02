"""One more day's `regua run`, on a young store and on an old one."""

import shutil
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.loopback import Server, serving
from benchmarks.measure import (
    REGUA,
    ROUNDS,
    judge_ratio,
    measure,
    medians,
    regua_run,
    require,
    scaled,
    show,
)
from benchmarks.overhead import http_candidate
from benchmarks.synthetic import sentences, write_rows, write_suite
from regua.common import clock
from regua.store.catalog import refresh_catalogs
from tests.support.lab import EQUALS, Lab, day

WEEK, YEAR, CASES_A_DAY, DATASET = 7, 365, 100, 500
KNOWN = 100_000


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
        lab.write(f"{day(ago)}.jsonl", _labelled(islice(texts, CASES_A_DAY), day(ago)))
        if ago:
            with patch.object(clock, "now", lambda ago=ago: now() - timedelta(days=ago)):
                lab.evaluate()
                lab.store.compact(lab.name)
    refresh_catalogs(lab.store)
    shutil.copytree(lab.root, lab.root.with_suffix(".yesterday"))
    server.take_counts()


def _one_more_day(lab: Lab, server: Server, days: int) -> float:
    shutil.rmtree(lab.root)
    shutil.copytree(lab.root.with_suffix(".yesterday"), lab.root)
    used = regua_run(lab.root)
    require("Cases of the day", used.printed["results"][0]["n_cases"], DATASET)
    require("Calls of the day", server.take_counts()["calls"], DATASET)
    counted = measure(lab.root, *REGUA, "sql", "SELECT count(*) AS n FROM results", "--json")
    require("Days with a result", counted.printed, [{"n": days + 1}])
    # Its peak memory would be this process's, which has just lived through the days.
    times = f"{used.cpu:7.1f} s CPU {used.wall:7.1f} s wall"
    show(f"after {days} days, {used.printed['feedback'][0]['kept']:,} cases seen", times)
    return used.wall


def history(folder: Path, scale: float) -> None:
    """One more day, with 100 new cases a day and a dataset of 500."""
    labs = {Lab(folder / "week"): WEEK, Lab(folder / "year"): max(scaled(YEAR, scale), WEEK)}
    with serving() as server:
        for lab, days in labs.items():
            _live_through(lab, server, days)
        week, year = medians(lambda _: [_one_more_day(lab, server, n) for lab, n in labs.items()])
    judge_ratio("time against a week", year, week, 2)


def known(folder: Path, scale: float) -> None:
    """One more day of 100 cases, with 10,000 known cases and with 100,000. The dataset has 500."""

    def one_more_day(project: Path, n_known: int, number: int) -> float:
        first = n_known + number * CASES_A_DAY
        rows = _labelled(texts[first : first + CASES_A_DAY], day())
        write_rows(project, f"new-{number}.jsonl", rows)
        used = regua_run(project)
        require("Cases seen", used.printed["feedback"][0]["kept"], first + CASES_A_DAY)
        require("Cases of the day", used.printed["results"][0]["n_cases"], DATASET)
        show(f"{n_known:,} known cases", used)
        return used.cpu

    sizes = {folder / str(n): max(scaled(n, scale), DATASET) for n in (KNOWN, KNOWN // 10)}
    texts = [*sentences(max(sizes.values()) + ROUNDS * CASES_A_DAY)]
    with serving() as server:
        for project, n_known in sizes.items():
            write_rows(project, "known.jsonl", _labelled(texts[:n_known], day(1)))
            candidates = {"it": http_candidate(server)}
            write_suite(project, max_cases=DATASET, candidates=candidates, checks=EQUALS)
            regua_run(project)
        many, few = medians(lambda n: [one_more_day(*size, n) for size in sizes.items()])
    judge_ratio("CPU against a tenth as many", many, few, 2)


def _labelled(texts: Iterable[str], on: date) -> list[dict[str, str]]:
    return [{"id": t.split()[-1], "time": str(on), "input": t, "expected": "yes"} for t in texts]
