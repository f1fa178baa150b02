"""A run's rate, whole and in slices, each with its interval."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from regua.common.orders import ORIGINS, STATUSES
from regua.evaluation.results.traffic import NO_TRAFFIC, traffic_rate
from regua.ingest.versions.weights import MAX_METADATA_VALUES, OTHER
from regua.stats.rates import ALPHA, bounded_interval, effective_size, z_value
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import SCORES, TRIALS

WHOLE = "run"
MISSING = "(missing)"
_FEWEST_TO_STAND_OUT = 5
SLICED_BY = ("origin", "check", "failure_mode")
"""The slices that come from a run's verdicts, and not from its cases' metadata."""

# A check that names a failure mode measures it. Where none applies, a case that is marked with
# the mode counts by its whole verdict.
SLICED = f"""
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

# A case has its earliest row's metadata, and by traffic each row counts under its own value. Past
# the limit, a column's rarer values are one slice.
METADATA = f"""
CREATE TABLE fields AS
    SELECT case_id, 'metadata.' || unnest(json_keys(metadata)) AS dimension,
           unnest(metadata ->> '$.*') AS value
    FROM cases SEMI JOIN trials USING (case_id) WHERE metadata <> '{{}}';
CREATE TABLE dimensions AS
    SELECT dimension FROM fields UNION SELECT dimension FROM weights WHERE dimension IS NOT NULL;
INSERT INTO fields SELECT case_id, dimension, '{MISSING}'
    FROM (FROM (SELECT DISTINCT case_id FROM trials), dimensions)
    ANTI JOIN fields USING (case_id, dimension);
CREATE TABLE weighed_fields AS
    SELECT case_id, dimension, value, n_rows FROM weights WHERE value IS NOT NULL
    UNION ALL SELECT case_id, dimension, '{MISSING}', n_rows - coalesce(known, 0) AS lacking
    FROM (FROM (SELECT case_id, n_rows FROM weights WHERE dimension IS NULL), dimensions)
        LEFT JOIN (SELECT case_id, dimension, sum(n_rows) AS known FROM weights
                   WHERE value IS NOT NULL GROUP BY ALL) USING (case_id, dimension)
    WHERE lacking > 0;
CREATE TABLE slice_of AS
    SELECT dimension, value, if(row_number() OVER (
        PARTITION BY dimension ORDER BY sum(cases) DESC, sum(n_rows) DESC, value
    ) <= {MAX_METADATA_VALUES}, value, '{OTHER}') AS slice
    FROM (SELECT dimension, value, 1 AS cases, 0 AS n_rows FROM fields
          UNION ALL SELECT dimension, value, 0, n_rows FROM weighed_fields)
    GROUP BY dimension, value;
CREATE VIEW by_metadata AS
    SELECT case_id, dimension, slice AS value FROM fields JOIN slice_of USING (dimension, value);
CREATE VIEW rows_by_metadata AS
    SELECT case_id, dimension, slice AS value, sum(n_rows)::BIGINT AS n_rows
    FROM weighed_fields JOIN slice_of USING (dimension, value) GROUP BY ALL"""

_BY_METADATA = """
SELECT dimension, value, case_id, family_id, origin, status, score
FROM trials JOIN by_metadata USING (case_id)"""

_BY_TRAFFIC = f"""
WITH weighed AS (
    SELECT dimension, value, case_id, family_id, status, traffic AS n_rows
    FROM ({SLICED}) JOIN (SELECT DISTINCT case_id, traffic FROM trials) USING (case_id)
    UNION ALL SELECT dimension, value, case_id, family_id, status, n_rows
    FROM trials JOIN rows_by_metadata USING (case_id)),
by_case AS (
    SELECT dimension, value, family_id, n_rows, n_rows * avg((status = 'pass')::INT) AS passed,
           n_rows * avg((status <> 'fail')::INT) AS at_most
    FROM weighed WHERE n_rows > 0 GROUP BY dimension, value, family_id, case_id, n_rows),
by_family AS (
    SELECT dimension, value, sum(n_rows)::DOUBLE AS n_rows, fsum(passed) AS passed,
           fsum(at_most) AS at_most
    FROM by_case GROUP BY dimension, value, family_id)
SELECT dimension, value, sum(n_rows), sum(n_rows * n_rows), fsum(passed), fsum(at_most)
FROM by_family GROUP BY ALL ORDER BY ALL"""

_BY_CASE = """
    SELECT dimension, value, origin, family_id, case_id, count(*) AS n,
           count(*) FILTER (status = 'pass') AS passed, count(*) FILTER (status = 'fail') AS failed,
           count(*) FILTER (status = 'error') AS errored, sum(coalesce(score, 0)) AS score
    FROM ({}) GROUP BY ALL"""

_TOTALS = f"""
WITH by_case AS ({_BY_CASE.format(f"({SLICED}) UNION ALL ({_BY_METADATA})")}),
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
    store: Store, suite: str, run_id: str, **others: Selection | pa.Table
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


def rates(database: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """The whole run's dimension is WHOLE. The database needs its `cases` and `weights` too."""
    database.execute(METADATA)
    totals = database.sql(_TOTALS).to_arrow_table()
    clusters = ["passes", "unresolved", "sizes"]
    rows: list[dict[str, Any]] = totals.drop_columns(clusters).to_pylist()
    for index, row in enumerate(rows):
        passes, unresolved, sizes = (totals[name][index].values.to_numpy() for name in clusters)
        interval = bounded_interval(passes, unresolved, sizes)
        row["size"] = effective_size(passes, passes.sum(), sizes)
        row["pass_rate"] = row["passed"] / row["n_trials"]
        row["pass_rate_max"] = (row["n_trials"] - row["failed"]) / row["n_trials"]
        row["ci_low"], row["ci_high"] = interval.low, interval.high
    _mark_those_that_stand_out(rows)
    weighed = {row[:2]: traffic_rate(*row[2:]) for row in database.execute(_BY_TRAFFIC).fetchall()}
    for row in rows:
        row |= weighed.pop((row["dimension"], row["value"]), NO_TRAFFIC)
    # What is left are values that rows have, and that are no case's own.
    nothing = dict.fromkeys(["n_cases", "n_trials", "passed", "failed", "errored", "skipped"], 0)
    return rows + [
        {"dimension": dimension, "value": value, "origin": "production"} | nothing | rate
        for (dimension, value), rate in weighed.items()
    ]


def is_metadata(dimension: str) -> bool:
    return dimension.startswith("metadata.")


def _mark_those_that_stand_out(rows: list[dict[str, Any]]) -> None:
    """A score test of each metadata slice against the other cases, with Bonferroni's correction.
    Unresolved trials count against a difference."""
    whole = next(row for row in rows if row["dimension"] == WHOLE)
    sliced = [r for r in rows if is_metadata(r["dimension"]) and r["origin"] == whole["origin"]]
    for row in sliced:
        row["z"], others = 0.0, whole["n_trials"] - row["n_trials"]
        least = (whole["passed"] - row["passed"]) / max(others, 1)
        most = 1 - (whole["failed"] - row["failed"]) / max(others, 1)
        gap = max(row["pass_rate"] - most, 0) + min(row["pass_rate_max"] - least, 0)
        rate = (whole["pass_rate"] + whole["pass_rate_max"]) / 2
        size = whole["size"] * others / whole["n_trials"]
        if gap and size and row["size"]:
            # Yates's correction keeps a slice of one or two cases from standing out.
            spread = 1 / row["size"] + 1 / size
            beyond = math.copysign(max(abs(gap) - spread / 2, 0), gap)
            row["z"] = beyond / math.sqrt(rate * (1 - rate) * spread)
        is_enough = min(row["size"], size) >= _FEWEST_TO_STAND_OUT
        row["stands_out"] = is_enough and abs(row["z"]) > z_value(ALPHA / len(sliced))
