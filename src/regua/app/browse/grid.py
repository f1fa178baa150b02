"""Cases down the page, and candidates' answers across it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date

import duckdb

from regua.app.browse.paging import Page, query_page
from regua.common.errors import InputError
from regua.common.orders import STATUSES
from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.slices import failure_modes
from regua.ingest.versions.published import case_files, days_versions
from regua.review.tables import Row, fetch, runs_of_day
from regua.store.store import Store
from regua.store.tables.runs import RESPONSES, SCORES, TRIALS
from regua.suite.model import Suite

MAX_SEARCH_CHARS = 200
MAX_ANSWER_CHARS = 4000

# Of several trials, a cell shows the worst.
_CELLS = f"""
    WITH tried AS (
        SELECT run_id, case_id, trial, status, count(*) OVER every AS n,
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

Cells = dict[tuple[str, str], Row]
"""By run and case."""


@dataclass(frozen=True)
class Filters:
    """Each is empty for any."""

    candidate: str = ""
    status: str = ""
    check: str = ""
    mode: str = ""
    origin: str = ""
    q: str = ""


@dataclass(frozen=True)
class Grid:
    version: str
    runs: list[RunResult]
    page: Page
    cells: Cells
    checks: list[str]
    modes: list[str]


@contextmanager
def open_runs(
    store: Store, suite: Suite, version: str, runs: Sequence[RunResult]
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A version's dev cases, and these runs' trials, scores and responses."""
    ids = {run.run_id for run in runs}
    tables = {
        table.name: store.select(table, suite.name, heldout=False).where(
            lambda file: file.keys["run_id"] in ids
        )
        for table in (TRIALS, SCORES, RESPONSES)
    }
    with store.sql(cases=case_files(store, suite.name, version, "dev"), **tables) as database:
        yield database


def read_cells(database: duckdb.DuckDBPyConnection, case_ids: Sequence[str]) -> Cells:
    rows = fetch(database, _CELLS, ids=[*case_ids, ""])
    return {(row["run_id"], row["case_id"]): row for row in rows}


def read_grid(
    store: Store, suite: Suite, day: date | None, filters: Filters, number: int
) -> Grid | None:
    """None until there is a dataset. With no run, it has only the cases."""
    if len(filters.q) > MAX_SEARCH_CHARS:
        raise InputError(f"Search for at most {MAX_SEARCH_CHARS} characters.")
    runs, days = runs_of_day(store, suite, day), days_versions(store, suite.name)
    # Of runs on different versions, the one that began last has the newest.
    latest = max(runs, key=lambda run: run.run_id, default=None)
    version = latest.dataset_version if latest else days.get(day or max(days, default=date.min))
    if version is None:
        return None
    named = failure_modes(store.select(SCORES, suite.name, run_id=latest.run_id)) if latest else {}
    measuring = ["", *(check for check, mode in named.items() if mode == filters.mode)]
    with open_runs(store, suite, version, runs) as database:
        light = f"SELECT case_id, occurrences FROM cases WHERE {_conditions(filters)}"
        order = "occurrences DESC, case_id"
        page = query_page(database, light, order, number, **vars(filters), measuring=measuring)
        ids = [row["case_id"] for row in page.rows]
        whole = f"FROM cases WHERE case_id IN (SELECT unnest($ids)) ORDER BY {order}"
        page = replace(page, rows=fetch(database, whole, ids=[*ids, ""]))
        marked = database.sql("SELECT DISTINCT failure_mode FROM cases").fetchall()
        modes = sorted(filter(None, {*named.values(), *(mode for (mode,) in marked)}))
        return Grid(version, runs, page, read_cells(database, ids), list(named), modes)


def _conditions(filters: Filters) -> str:
    """Only our own SQL is put together here. What the user chose goes in as parameters."""
    theirs = "candidate = $candidate" if filters.candidate else "true"
    graded = "scores WHERE check_name = $check" if filters.check else "trials WHERE true"
    conditions = ["input IS NOT NULL"]
    if filters.status == "mixed":
        having = "GROUP BY case_id HAVING count(DISTINCT status) > 1"
        conditions.append(f"case_id IN (SELECT case_id FROM {graded} AND {theirs} {having})")
    elif filters.status or filters.check:
        status = "status = $status" if filters.status else "true"
        conditions.append(f"case_id IN (SELECT case_id FROM {graded} AND {theirs} AND {status})")
    if filters.origin:
        conditions.append("origin = $origin")
    if filters.mode:
        measured = "SELECT case_id FROM scores WHERE check_name IN (SELECT unnest($measuring))"
        conditions.append(f"(failure_mode = $mode OR case_id IN ({measured}))")
    if filters.q:
        holds = "contains(lower(nfc_normalize({})), lower(nfc_normalize($q)))".format
        answered = f"SELECT case_id FROM responses WHERE {theirs} AND {holds('output')}"
        text = holds("concat_ws(' ', case_id, input, context, expected)")
        conditions.append(f"({text} OR case_id IN ({answered}))")
    return " AND ".join(conditions)
