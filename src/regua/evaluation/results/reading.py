"""What a summary shows of a finished run, beside its totals."""

from typing import Any

from regua.store.store import Store
from regua.store.tables.runs import RELIABILITY, RUN, SCORES, SLICES, TRIALS

_RUN_COLUMNS = {column.name for column in RUN}


def details(store: Store, run_id: str) -> dict[str, list[dict[str, Any]]]:
    """Only the open part of the store is read, so a held-out run has no slices here."""
    return {
        table.name: [
            {name: value for name, value in row.items() if name not in _RUN_COLUMNS}
            for row in store.select(table, heldout=False, run_id=run_id).rows()
        ]
        for table in (SLICES, RELIABILITY)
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
