"""Every paid call goes to a journal as it lands, and journals are then committed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import chain
from typing import Any

from regua.progress import Progress
from regua.store.journal import Journal, Record
from regua.store.store import Store
from regua.store.tables.runs import ANSWERS, SPEND
from regua.store.transaction import Transaction

_ALONE = "alone"


@contextmanager
def asking_lock(
    store: Store, suite: str, progress: Progress, shard: str | None = None
) -> Iterator[None]:
    """One asker a suite, or one for each shard: the next finds these answers, and their cost."""
    waiting = partial(progress.note, f"Waiting for a run of {suite}.")
    with store.lock(f"asking-{suite}", waiting, shared=shard is not None):
        if shard is None:
            commit_journals(store, suite)
            yield
        else:
            with store.lock(f"shard-{shard}-{suite}", waiting):
                commit_journals(store, suite, shard)
                yield


@contextmanager
def open_journal(
    store: Store, suite: str, keys: dict[str, Any], shard: str | None = None
) -> Iterator[Callable[[Record], None]]:
    """`keys` are a run's, and the `purpose` of the calls. The caller holds the asking lock."""
    with store.new_journal(suite, shard or _ALONE, heldout=keys["split"] != "dev") as append:
        append({"header": keys})
        yield append
    commit_journals(store, suite, shard)


def commit_journals(store: Store, suite: str, shard: str | None = None) -> None:
    """Those that the holder of this asking lock knows to be out of use."""
    for heldout in (False, True):
        for journal in store.journals(suite, heldout=heldout):
            if shard is None or journal.name.endswith((f"-{shard}", f"-{_ALONE}")):
                store.update(partial(_commit, store, suite, journal, heldout))
                journal.delete()


@dataclass
class _Bill:
    calls: int = 0
    charged_usd: float = 0.0
    paid_usd: float = 0.0
    priced: int = 0
    unpriced: int = 0

    def add(self, record: Record) -> None:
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


def _commit(
    store: Store, suite: str, journal: Journal, heldout: bool, transaction: Transaction
) -> None:
    transaction.depends_on(suite, ANSWERS)
    if store.select(ANSWERS, suite, journal=journal.name):
        return
    records = journal.records()
    first, second = next(records, {}), next(records, {})
    if "header" not in first or "asked_at" not in second:
        return
    keys = first["header"] | {"day": date.fromisoformat(first["header"]["day"])}
    bills: dict[date, _Bill] = defaultdict(_Bill)
    answers = transaction.writer(ANSWERS, suite, heldout=heldout, journal=journal.name, **keys)
    for number, record in enumerate(chain([second], records)):
        if "stopped" in record:
            answers.keys["stopped"] = record["stopped"]
            continue
        asked_at = datetime.fromisoformat(record["asked_at"])
        if "request_key" in record:  # Else it is the bill for one step of a trial.
            own = {"answer_id": f"{journal.name[:12]}-{number}", "asked_at": asked_at}
            answers.add(record | own)
        answers.keys["until"] = max(answers.keys.get("until", asked_at), asked_at)
        if record["calls"]:
            bills[asked_at.date()].add(record)
    for day, bill in bills.items():
        transaction.write(SPEND, suite, [bill.row()], paid_on=day, **keys)
