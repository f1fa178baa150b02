"""Which stored answers a run may use again."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from regua.calls.answers import ANSWERING
from regua.evaluation.runs import Run, declared_version, read_runs
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import ANSWERS, RESPONSES, RUNS
from regua.suite.model import Suite


@dataclass(frozen=True)
class Reusable:
    files: Selection
    answer_ids: dict[str, str]
    """By request key."""


def reusable_answers(store: Store, suite: Suite, run: Run) -> Reusable:
    """The partition's own answers, and for other requests those recent enough to borrow."""
    earlier = read_runs(store.select(RUNS, run.suite, **run.partition))
    oldest = min(other.borrows_since for other in (run, *earlier))
    _, is_edited = declared_version(store, run.run_id)
    # A try leaves no run that could tell a later edit, so it trusts only its own code.
    is_edited = is_edited or (run.is_try and bool(run.code_keys(suite)))
    codes = {run.candidate_fingerprint} if is_edited else {run.candidate_fingerprint, None}
    recent = store.select(ANSWERS, run.suite, heldout=run.heldout, purpose=ANSWERING).where(
        lambda file: (
            file.keys["run_id"] != run.run_id
            and file.keys.get("code") in codes
            and datetime.fromisoformat(file.keys["until"]) >= oldest
        )
    )
    if not recent:
        return Reusable(recent, {})
    with store.sql(
        recent=recent,
        asked=store.select(ANSWERS, run.suite, **run.partition),
        used=store.select(RESPONSES, run.suite, **run.partition),
    ) as database:
        found = database.execute(
            """
            SELECT request_key, arg_max(answer_id, (own, asked_at))
            FROM (SELECT request_key, answer_id, asked_at, answer_id IN (
                      SELECT answer_id FROM asked
                      UNION SELECT answer_id FROM used WHERE answer_id IS NOT NULL) AS own
                  FROM recent WHERE error IS NULL AND asked_at >= $fresh_since)
            WHERE own OR asked_at >= $borrows_since GROUP BY request_key""",
            {"fresh_since": run.fresh_since or oldest, "borrows_since": run.borrows_since},
        )
        return Reusable(recent, dict(found.fetchall()))


def messages_sent(store: Store, suite: str, response: dict[str, Any]) -> str | None:
    """What a model was given for this dev response, as JSON. Other kinds are given the case."""
    if not (answer_id := response["answer_id"]):
        return None
    journal = answer_id.rpartition("-")[0]
    files = store.select(ANSWERS, suite, heldout=False, purpose=ANSWERING).where(
        lambda file: file.keys["journal"].startswith(journal)
    )
    rows = files.rows(["answer_id", "sent"])
    return next((row["sent"] for row in rows if row["answer_id"] == answer_id), None)
