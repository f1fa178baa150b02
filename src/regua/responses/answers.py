"""Every answer ever paid for: kept as it arrives, and found again by its request."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import chain
from typing import Any

from regua.candidates.base import Answer
from regua.progress import Progress
from regua.responses.runs import Run, read_runs
from regua.store.journal import Journal
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import ANSWERS, RESPONSES, RUNS, SPEND
from regua.suite.model import Suite
from regua.values import as_text, storable, to_json

ANSWERING = "(answers)"  # No check can have this name.


def asking_lock(store: Store, suite: str, progress: Progress) -> AbstractContextManager[None]:
    """One asker a suite at a time: the next finds these answers, and what they cost."""
    return store.lock(f"asking-{suite}", lambda: progress.note(f"Waiting for a run of {suite}."))


def answer_columns(
    suite: Suite, answer: Answer, scrub: Callable[[str], str] = str
) -> dict[str, Any]:
    if suite.redact and answer.is_text:
        parts = ("output", "context", "transcript", "outcome")
        answer = replace(answer, **{n: suite.redacted(getattr(answer, n)) for n in parts})
    texts = {
        "output": answer.output,
        "context": None if answer.context is None else as_text(answer.context),
        "transcript": None if answer.transcript is None else to_json(answer.transcript),
        "outcome": None if answer.outcome is None else to_json(answer.outcome),
    }
    return {name: text and scrub(storable(text)) for name, text in texts.items()} | {
        "finish_reason": answer.finish_reason,
        "input_tokens": answer.input_tokens,
        "output_tokens": answer.output_tokens,
        "cost_usd": answer.cost_usd,
    }


def open_journal(store: Store, suite: str, keys: dict[str, Any]) -> Journal:
    """`keys` are a run's, and the `purpose` of the calls."""
    journal = store.new_journal(suite, heldout=keys["split"] != "dev")
    journal.append({"header": keys})
    return journal


@dataclass
class _Bill:
    calls: int = 0
    charged_usd: float = 0.0
    paid_usd: float = 0.0
    priced: int = 0
    unpriced: int = 0

    def add(self, record: dict[str, Any]) -> None:
        self.calls += record["calls"]
        self.charged_usd += record["charged_usd"]
        if record.get("cost_usd") is not None:
            self.paid_usd += record["cost_usd"]
            self.priced += 1
        elif record.get("error") is None:
            self.unpriced += 1

    def row(self) -> dict[str, Any]:
        known = self.priced and not self.unpriced
        return vars(self) | {"paid_usd": self.paid_usd if known else None}


def commit_journals(store: Store, suite: str) -> None:
    """Moves journals into the store. The caller holds the suite's lock, so none is in use."""
    for heldout in (False, True):
        for journal in store.journals(suite, heldout=heldout):
            if not store.select(ANSWERS, suite, journal=journal.name):
                _commit(store, suite, journal, heldout)
            journal.delete()


def _commit(store: Store, suite: str, journal: Journal, heldout: bool) -> None:
    records = journal.records()
    first, second = next(records, {}), next(records, None)
    if second is None or "header" not in first:
        return
    keys = first["header"] | {"day": date.fromisoformat(first["header"]["day"])}
    bills: dict[date, _Bill] = defaultdict(_Bill)
    with store.transaction() as transaction:
        answers = transaction.writer(ANSWERS, suite, heldout=heldout, journal=journal.name, **keys)
        for number, record in enumerate(chain([second], records)):
            asked_at = datetime.fromisoformat(record["asked_at"])
            if "request_key" in record:  # Else it is the bill for one step of a trial.
                answers.add(
                    record | {"answer_id": f"{journal.name[:12]}-{number}", "asked_at": asked_at}
                )
            answers.keys["until"] = max(answers.keys.get("until", asked_at), asked_at)
            if record["calls"]:
                bills[asked_at.date()].add(record)
        for day, bill in bills.items():
            transaction.write(SPEND, suite, [bill.row()], paid_on=day, **keys)


@dataclass(frozen=True)
class Reusable:
    files: Selection
    answer_ids: dict[str, str]
    """By request key."""


def reusable_answers(store: Store, run: Run) -> Reusable:
    """The partition's own answers, and for other requests those recent enough to borrow."""
    earlier = read_runs(store.select(RUNS, run.suite, **run.partition))
    oldest = min(other.borrows_since for other in (run, *earlier))
    recent = store.select(ANSWERS, run.suite, heldout=run.heldout, purpose=ANSWERING).where(
        lambda file: datetime.fromisoformat(file.keys["until"]) >= oldest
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
