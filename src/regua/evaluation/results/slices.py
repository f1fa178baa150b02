"""A run's rate, whole and in slices, each with its interval."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from regua.common.orders import ORIGINS, STATUSES
from regua.stats.rates import bounded_interval, effective_size
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import SCORES, TRIALS

MAX_METADATA_VALUES = 50
WHOLE = "run"
SLICED_BY = ("origin", "check", "failure_mode")
"""The slices that a summary shows, and that runs are compared in."""

# A check that names a failure mode measures it. Where none applies, a case that is marked with
# the mode counts by its whole verdict.
_SLICED = f"""
WITH by_mode AS (
    SELECT case_id, trial, mode AS value, avg(coalesce(score, 0)) AS score,
           {STATUSES.sql_first("status")} AS status
    FROM scores JOIN modes USING (check_name) WHERE mode IS NOT NULL GROUP BY ALL),
placed AS (SELECT case_id, trial, family_id, origin FROM trials)
SELECT '{WHOLE}' AS dimension, '' AS value, case_id, family_id, origin, status, score FROM trials
UNION ALL SELECT 'origin', origin, case_id, family_id, origin, status, score FROM trials
UNION ALL SELECT 'selection', selection, case_id, family_id, origin, status, score FROM trials
UNION ALL SELECT 'check', check_name, case_id, family_id, origin, status, score
    FROM scores JOIN placed USING (case_id, trial)
UNION ALL SELECT 'failure_mode', value, case_id, family_id, origin, status, score
    FROM by_mode JOIN placed USING (case_id, trial)
UNION ALL SELECT 'failure_mode', failure_mode, case_id, family_id, origin, status, score
    FROM trials t ANTI JOIN by_mode m
        ON (t.case_id, t.trial, t.failure_mode) = (m.case_id, m.trial, m.value)
    WHERE failure_mode IS NOT NULL"""

_BY_METADATA = f"""
WITH fields AS (
    SELECT case_id, 'metadata.' || unnest(json_keys(metadata)) AS dimension,
           unnest(metadata ->> '$.*') AS value
    FROM cases WHERE split = $split AND metadata <> '{{}}')
SELECT dimension, value, case_id, family_id, origin, status, score
FROM trials JOIN fields USING (case_id)
WHERE dimension IN (SELECT dimension FROM fields GROUP BY dimension
                    HAVING count(DISTINCT value) <= {MAX_METADATA_VALUES})"""

_BY_CASE = """
    SELECT dimension, value, origin, family_id, case_id, count(*) AS n,
           count(*) FILTER (status = 'pass') AS passed, count(*) FILTER (status = 'fail') AS failed,
           count(*) FILTER (status = 'error') AS errored, sum(coalesce(score, 0)) AS score
    FROM ({}) GROUP BY ALL"""
BY_CASE = _BY_CASE.format(_SLICED)

_TOTALS = f"""
WITH by_case AS ({_BY_CASE.format(f"({_SLICED}) UNION ALL ({_BY_METADATA})")}),
by_family AS (
    SELECT dimension, value, origin, count(*) AS cases, sum(n)::BIGINT AS n,
           sum(passed)::BIGINT AS passed, sum(failed)::BIGINT AS failed,
           sum(errored)::BIGINT AS errored, sum(score) AS score
    FROM by_case GROUP BY dimension, value, origin, family_id)
SELECT dimension, value, origin, sum(cases)::BIGINT AS n_cases, sum(n)::BIGINT AS n_trials,
       sum(passed)::BIGINT AS passed, sum(failed)::BIGINT AS failed,
       sum(errored)::BIGINT AS errored, sum(n - passed - failed - errored)::BIGINT AS skipped,
       sum(score) / sum(n) AS mean_score,
       list(by_family.passed) AS passes, list(n) AS sizes,
       list(n - by_family.passed - by_family.failed) AS unresolved
FROM by_family GROUP BY dimension, value, origin
-- Production and synthetic cases are never averaged together.
QUALIFY origin = {ORIGINS.sql_first("origin", over="PARTITION BY dimension, value")}
ORDER BY dimension, value"""


@contextmanager
def open_scores(
    store: Store, suite: str, run_id: str, **others: Selection
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database of one graded run: its trials, its scores, and its checks' failure modes."""
    files = {table.name: store.select(table, suite, run_id=run_id) for table in (TRIALS, SCORES)}
    named = failure_modes(files["scores"])
    modes = pa.table(
        [pa.array(named.keys(), pa.string()), pa.array(named.values(), pa.string())],
        ["check_name", "mode"],
    )
    with store.sql(**files, **others, modes=modes) as database:
        yield database


def failure_modes(scores: Selection) -> dict[str, str | None]:
    """The checks of a graded run, its cases' own too, and the failure mode that each measures."""
    keys, names = scores.files[0].keys, ["check_name", "failure_mode"]
    named: dict[str, str | None] = dict(keys["failure_modes"])
    if keys.get("has_case_checks"):
        for row in scores.arrow(names).group_by(names, use_threads=False).aggregate([]).to_pylist():
            named.setdefault(row["check_name"], row["failure_mode"])
    return named


def rates(database: duckdb.DuckDBPyConnection, split: str) -> list[dict[str, Any]]:
    """The whole run's dimension is WHOLE. The database needs the run's `cases` too."""
    totals = database.sql(_TOTALS, params={"split": split}).to_arrow_table()
    clusters = ["passes", "unresolved", "sizes"]
    rows: list[dict[str, Any]] = totals.drop_columns(clusters).to_pylist()
    for index, row in enumerate(rows):
        passes, unresolved, sizes = (totals[name][index].values.to_numpy() for name in clusters)
        interval = bounded_interval(passes, unresolved, sizes)
        row["size"] = effective_size(passes, passes.sum(), sizes)
        row["pass_rate"] = row["passed"] / row["n_trials"]
        row["pass_rate_max"] = (row["n_trials"] - row["failed"]) / row["n_trials"]
        row["ci_low"], row["ci_high"] = interval.low, interval.high
    return rows
