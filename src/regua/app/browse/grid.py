"""Cases down the page, and candidates' answers across it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import duckdb
import pyarrow as pa

from regua.analysis.health import never_passed
from regua.app.browse.filters import NEVER_PASSED, Filters
from regua.app.browse.paging import Page, query_page
from regua.app.browse.standings import newest_of
from regua.common.errors import InputError
from regua.common.orders import STATUSES
from regua.evaluation.results.dev_runs import open_runs
from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.slices import failure_modes
from regua.ingest.versions.published import days_versions
from regua.ingest.versions.weights import MAX_METADATA_VALUES
from regua.review.tables import Row, fetch, runs_as_of
from regua.store.store import Store
from regua.store.tables.runs import SCORES
from regua.suite.model import Suite

MAX_SEARCH_CHARS = 200
MAX_ANSWER_CHARS = 4000

# Of several trials, a cell shows the worst.
_CELLS = f"""
    WITH tried AS (
        SELECT run_id, case_id, case_hash, trial, status, count(*) OVER every AS n,
               count(*) FILTER (status = 'pass') OVER every AS passed
        FROM trials WHERE case_id IN (SELECT unnest($ids))
        WINDOW every AS (PARTITION BY run_id, case_id)
        QUALIFY 1 = row_number() OVER (PARTITION BY run_id, case_id
            ORDER BY {STATUSES.sql_rank("status")}, trial)),
    faults AS (
        SELECT run_id, case_id, trial, list(check_name ORDER BY check_name) AS checks,
               arg_min(reason, check_name) AS reason
        FROM scores WHERE case_id IN (SELECT unnest($ids)) AND status <> 'pass' GROUP BY ALL)
    SELECT tried.*, checks, reason,
           left(coalesce(output, error, outcome, ''), {MAX_ANSWER_CHARS}) AS output
    FROM tried JOIN responses USING (run_id, case_id, trial)
        LEFT JOIN faults USING (run_id, case_id, trial)"""

_METADATA = f"""
    SELECT name || ' = ' || value FROM (
        SELECT unnest(json_keys(metadata)) AS name, unnest(metadata ->> '$.*') AS value FROM cases)
    WHERE value IS NOT NULL GROUP BY name, value
    QUALIFY row_number() OVER (PARTITION BY name ORDER BY count(*) DESC, value)
        <= {MAX_METADATA_VALUES} ORDER BY name, value"""

Cells = dict[tuple[str, str], Row]
"""By run and case."""


@dataclass(frozen=True)
class Grid:
    version: str
    latest: RunResult | None
    """The run whose cases and checks these are."""
    runs: list[RunResult]
    page: Page
    cells: Cells
    checks: list[str]
    modes: list[str]
    metadata: list[str]
    """The commonest values, each as NAME = VALUE."""


def read_cells(database: duckdb.DuckDBPyConnection, case_ids: Sequence[str]) -> Cells:
    rows = fetch(database, _CELLS, ids=[*case_ids, ""])
    return {(row["run_id"], row["case_id"]): row for row in rows}


def read_grid(
    store: Store, suite: Suite, day: date | None, filters: Filters, number: int
) -> Grid | None:
    """None until there is a dataset. With no run, it has only the cases."""
    if len(filters.q) > MAX_SEARCH_CHARS:
        raise InputError(f"Search for at most {MAX_SEARCH_CHARS} characters.")
    runs, days = runs_as_of(store, suite, day), days_versions(store, suite.name)
    # A candidate's own version is shown, so that the list is as long as the overview's count.
    own = [run for run in runs if run.candidate == filters.candidate] or runs
    latest = newest_of(own) if own else None
    version = latest.dataset_version if latest else days.get(day or max(days, default=date.min))
    if version is None:
        return None
    named = failure_modes(store.select(SCORES, suite.name, run_id=latest.run_id)) if latest else {}
    measuring = ["", *(check for check, mode in named.items() if mode == filters.mode)]
    unpassed = never_passed(store, latest) if latest and filters.status == NEVER_PASSED else []
    listed = pa.table({"case_id": pa.array(unpassed, pa.string())})
    values = (
        vars(filters) | filters.metadata_values(suite.metadata_names) | {"measuring": measuring}
    )
    with open_runs(store, suite.name, version, runs, never_passed=listed) as database:
        conditions = filters.conditions(is_mixed=any(r.dataset_version != version for r in runs))
        light = f"SELECT case_id, occurrences FROM cases WHERE {conditions}"
        order = "occurrences DESC, case_id"
        page = query_page(database, light, order, number, **values)
        ids = [row["case_id"] for row in page.rows]
        whole = f"FROM cases WHERE case_id IN (SELECT unnest($ids)) ORDER BY {order}"
        page = replace(page, rows=fetch(database, whole, ids=[*ids, ""]))
        marked = database.sql("SELECT DISTINCT failure_mode FROM cases").fetchall()
        modes = sorted(filter(None, {*named.values(), *(mode for (mode,) in marked)}))
        found = database.sql(_METADATA).fetchall() if suite.metadata_names else []
        cells = read_cells(database, ids)
    return Grid(version, latest, runs, page, cells, list(named), modes, [text for (text,) in found])
