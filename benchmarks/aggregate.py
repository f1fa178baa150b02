"""An analyst's query on the `scores` view, beside the same rows in one Parquet file."""

import statistics
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks.measure import judge_ratio, require, scaled, show
from benchmarks.synthetic import SUITE
from regua.common.values import digest
from regua.store.catalog import CATALOG, refresh_catalogs
from regua.store.selection import quoted
from regua.store.store import Store, connect
from regua.store.tables.runs import RESULTS, SCORES

RUNS, CANDIDATES, CASES, CHECKS = 2000, 5, 1250, 4
RUN_TWICE = 20
"""Every so many runs, one is repeated, and the view must leave out the first."""
_REPEATS = 9
_QUERY = """
    SELECT candidate, check_name, count(*), count_if(status = 'pass'), sum(score)
    FROM {} GROUP BY ALL ORDER BY ALL"""


def _fill(store: Store, n_runs: int) -> None:
    """Commits each run's scores as grading does, and tidies after each, as `regua run` does."""
    chance, checks = np.random.default_rng(1), [f"check{n}" for n in range(CHECKS)]
    planned = {
        "case_id": np.repeat(sorted(f"c_{digest(n)}" for n in range(CASES)), CHECKS),
        "trial": [1] * CASES * CHECKS,
        "check_name": checks * CASES,
        "check_fingerprint": [digest(name) for name in checks] * CASES,
        "failure_mode": pa.nulls(CASES * CHECKS, pa.string()),
    }
    graded = pa.table(planned)
    for number in range(n_runs):
        day = date(2026, 1, 1) + timedelta(days=number // CANDIDATES)
        candidate = f"candidate{number % CANDIDATES}"
        for attempt in range(1 if number % RUN_TWICE else 2):
            keys = {"run_id": f"r_{number:06}_{attempt}", "day": day, "split": "dev"}
            keys |= {"candidate": candidate, "candidate_fingerprint": digest(candidate)}
            keys |= {"dataset_version": f"ds_{digest(day, length=12)}"}
            passed = chance.random(len(graded)) < 0.75
            rows = graded.append_column("status", pa.array(np.where(passed, "pass", "fail")))
            rows = rows.append_column("score", pa.array(passed.astype(float)))
            rows = rows.append_column("reason", pa.array(["it said no"] * len(rows), mask=passed))
            with store.transaction() as transaction:
                transaction.write(SCORES, SUITE, rows, **keys)
                transaction.write(RESULTS, SUITE, [{}], off_schedule=False, **keys)
        store.compact(SUITE)
    refresh_catalogs(store)


def _timed(database: duckdb.DuckDBPyConnection, table: str) -> tuple[float, object]:
    began = time.perf_counter()
    rows = database.execute(_QUERY.format(table)).fetchall()
    return time.perf_counter() - began, rows


def aggregate(folder: Path, scale: float) -> None:
    """Passes by candidate and check, over the scores of 2,000 runs."""
    store, n_runs = Store(folder / "warehouse"), scaled(RUNS, scale)
    _fill(store, n_runs)
    stored, single = store.select(SCORES), quoted(str(folder / "scores.parquet"))
    with connect(str(folder / "warehouse" / CATALOG), access_mode="read_only") as database:
        [(n_rows,)] = database.execute(f"COPY scores TO {single}").fetchall()
        require("Rows of scores", n_rows, n_runs * CASES * CHECKS)
        rounds = [(*_timed(database, "scores"), *_timed(database, single)) for _ in range(_REPEATS)]
    ours, our_rows, theirs, their_rows = zip(*rounds, strict=True)
    require("The view's totals", our_rows, their_rows)
    on_view, on_file = statistics.median(ours), statistics.median(theirs)
    show(
        f"the view: {len(stored.files):,} files packed into {len(stored.blobs)}",
        f"{on_view:7.3f} s",
    )
    show(f"one file of the same {n_rows:,} rows", f"{on_file:7.3f} s")
    judge_ratio("time against one file", on_view, on_file, 2)
