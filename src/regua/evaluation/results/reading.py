"""What a summary shows of a finished run, beside its totals."""

from collections.abc import Mapping
from typing import Any

from regua.evaluation.results.slices import is_metadata
from regua.store.store import Store
from regua.store.tables.metrics import CONFUSIONS, MEASUREMENTS, METRICS
from regua.store.tables.runs import RELIABILITY, RUN, SCORES, SLICES, TRIALS

_RUN_COLUMNS = {column.name for column in RUN}


def details(store: Store, run_id: str) -> dict[str, list[dict[str, Any]]]:
    """Only the open part of the store is read, so a held-out run has no slices here."""
    return {
        table.name: [
            {name: value for name, value in row.items() if name not in _RUN_COLUMNS}
            for row in store.select(table, heldout=False, run_id=run_id).rows()
        ]
        for table in (SLICES, RELIABILITY, METRICS)
    }


def commonest_problems(store: Store, run_id: str, limit: int) -> list[tuple[int, str, str]]:
    """Why a dev run's trials are unresolved: how many, their status, and the reason."""
    with store.sql(scores=store.select(SCORES, heldout=False, run_id=run_id)) as database:
        return database.execute(
            """SELECT count(DISTINCT (case_id, trial)) AS n, status, reason FROM scores
               WHERE status IN ('error', 'skipped') AND reason NOT LIKE 'not asked:%'
               GROUP BY ALL ORDER BY n DESC, reason LIMIT $1""",
            [limit],
        ).fetchall()


def flaky_cases(store: Store, run_id: str) -> list[str]:
    """The dev cases that both passed and failed, the most evenly split first."""
    with store.sql(trials=store.select(TRIALS, heldout=False, run_id=run_id)) as database:
        found = database.execute("""
            SELECT case_id, least(count_if(status = 'pass'), count_if(status = 'fail')) AS fewer
            FROM trials GROUP BY case_id HAVING fewer > 0 ORDER BY fewer DESC, case_id""")
        return [case_id for case_id, _ in found.fetchall()]


def main_metrics(store: Store, run_id: str) -> list[dict[str, Any]]:
    """Without the numbers of single classes and fields."""
    return list(store.select(METRICS, run_id=run_id, is_detail=False).rows())


def weakest_details(store: Store, run_id: str, limit: int) -> list[dict[str, Any]]:
    """Of a dev run: the classes and fields that are most surely done badly."""
    rows = store.select(METRICS, heldout=False, run_id=run_id, is_detail=True).rows()
    weak = (r for r in rows if r["n"] and r["value"] < 1 and ".precision." not in r["metric"])
    return sorted(weak, key=lambda row: (row["ci_high"], row["metric"]))[:limit]


def commonest_confusions(store: Store, run_id: str, limit: int) -> list[dict[str, Any]]:
    rows = store.select(CONFUSIONS, heldout=False, run_id=run_id).rows()
    wrong = (row for row in rows if row["expected"] != row["predicted"])
    return sorted(wrong, key=lambda row: -row["n"])[:limit]


def unmeasured(store: Store, run_id: str) -> dict[str, str]:
    """Of a dev run: each metric's commonest reason for having no value."""
    with store.sql(readings=store.select(MEASUREMENTS, heldout=False, run_id=run_id)) as database:
        query = "SELECT metric, mode(reason) FROM readings WHERE value IS NULL GROUP BY ALL"
        return dict(database.execute(query).fetchall())


def by_metadata(slices: Mapping[str, list[dict[str, Any]]]) -> dict[str, dict[str, dict[str, Any]]]:
    """From each candidate's slices: by NAME = VALUE, and then by candidate. Those that clearly
    differ from the other cases, for any candidate, come first."""
    found: dict[str, dict[str, dict[str, Any]]] = {}
    for candidate, rows in slices.items():
        for row in (row for row in rows if is_metadata(row["dimension"])):
            name = f"{row['dimension'].removeprefix('metadata.')} = {row['value']}"
            found.setdefault(name, {})[candidate] = row

    def order(name: str) -> tuple[Any, ...]:
        rows = found[name].values()
        clear = [abs(row["z"]) for row in rows if row["stands_out"]]
        size = max(max(row["n_cases"], row["traffic_rows"] or 0) for row in rows)
        return -max(clear, default=0), -size, name

    return {name: found[name] for name in sorted(found, key=order)}
