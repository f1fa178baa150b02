"""Every paid call goes to a journal as it lands, and journals are then committed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from itertools import chain
from typing import Any

from regua.calls.bills import Bills
from regua.common.progress import Progress
from regua.store.journal import Journal, Record
from regua.store.store import Store
from regua.store.tables.runs import ANSWERS, SPEND
from regua.store.transaction import Transaction

_UNSHARDED = "alone"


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
    with store.new_journal(suite, shard or _UNSHARDED, heldout=keys["split"] != "dev") as append:
        append({"header": keys})
        yield append
    commit_journals(store, suite, shard)


def commit_journals(store: Store, suite: str, shard: str | None = None) -> None:
    """Those that the holder of this asking lock knows to be out of use."""
    for heldout in (False, True):
        for journal in store.journals(suite, heldout=heldout):
            if shard is None or journal.name.endswith((f"-{shard}", f"-{_UNSHARDED}")):
                store.update(partial(_commit, store, suite, journal, heldout))
                journal.delete()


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
    bills = Bills()
    answers = transaction.writer(ANSWERS, suite, heldout=heldout, journal=journal.name, **keys)
    for number, record in enumerate(chain([second], records)):
        if "stopped" in record:
            answers.keys["stopped"] = record["stopped"]
            continue
        asked_at = datetime.fromisoformat(record["asked_at"])
        if "request_key" in record:  # Else it is the charge for a request.
            own = {"answer_id": f"{journal.name[:12]}-{number}", "asked_at": asked_at}
            answers.add(ANSWERS.own(record) | own)
            if record.get("error"):
                answers.keys["has_errors"] = True
        answers.keys["until"] = max(answers.keys.get("until", asked_at), asked_at)
        bills.read(record)
    for row, own_keys in bills.close():
        transaction.write(SPEND, suite, [row], **own_keys, **keys)
