"""Counts the answers in which a check's `extract` had more than one thing to choose from."""

from regua.common.wording import count
from regua.kinds.checks.text import SEVERAL_MATCHES
from regua.store.store import Store
from regua.store.tables.runs import SCORES


def ambiguous_extracts(store: Store, run_id: str) -> list[str]:
    """A warning for each such check of a dev run."""
    with store.sql(scores=store.select(SCORES, heldout=False, run_id=run_id)) as database:
        counts = database.execute(
            """SELECT check_name, count(*) FROM scores WHERE starts_with(reason, $1)
               GROUP BY ALL ORDER BY check_name""",
            [SEVERAL_MATCHES],
        ).fetchall()
    return [
        f"In {count(n, 'answer')}, the extract of {name} has matches that differ, and the first "
        "was graded. Set last: true to grade the last, or last: false to keep the first."
        for name, n in counts
    ]
