"""Stores a pull's attachments, shows those of dev cases, and deletes those that no row has."""

from collections.abc import Iterable

from regua.files.attached import Attached
from regua.store.attachments import hashes_in
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import AWAITING_REVIEW, CASES
from regua.store.tables.feedback import ATTACHMENTS, FEEDBACK_TEXT, TURNS
from regua.store.transaction import Transaction


class NewAttachments:
    def __init__(self, store: Store, transaction: Transaction, suite: str) -> None:
        self._transaction, self._suite = transaction, suite
        self._known = {file.keys["sha256"] for file in store.select(ATTACHMENTS, suite).files}

    def keep(self, attached: Iterable[Attached]) -> None:
        for one in attached:
            if one.sha256 not in self._known:
                self._known.add(one.sha256)
                row = {"type": one.type, "data": one.data}
                self._transaction.write(
                    ATTACHMENTS, self._suite, [row], heldout=True, sha256=one.sha256
                )


def show_those_of_dev(store: Store, suite: str, splits: Selection) -> None:
    """Moves them out of the held-out part of the store, for whoever may not read that."""
    if not store.select(ATTACHMENTS, suite, heldout=True):
        return

    def work(transaction: Transaction) -> bool:
        transaction.depends_on(suite, ATTACHMENTS)
        with store.sql(rows=store.select(FEEDBACK_TEXT, suite), splits=splits) as database:
            named = database.execute("""
                SELECT DISTINCT attachments FROM rows
                SEMI JOIN (FROM splits WHERE split = 'dev') USING (case_id)""").fetchall()
        of_dev = hashes_in(text for (text,) in named)
        hidden = store.select(ATTACHMENTS, suite, heldout=True)
        moving = hidden.where(lambda file: file.keys["sha256"] in of_dev)
        for one in moving.singles():
            transaction.write(ATTACHMENTS, suite, one.arrow(), **one.files[0].keys)
        transaction.supersede(moving)
        return bool(moving)

    if store.update(work):
        store.scrub(suite, ATTACHMENTS)


def delete_unused(store: Store, suite: str) -> int:
    """For after rows have been erased. Returns how many it deleted."""
    tables = (FEEDBACK_TEXT, TURNS, CASES, AWAITING_REVIEW)

    def work(transaction: Transaction) -> int:
        transaction.depends_on(suite, ATTACHMENTS, *tables)
        if not (stored := store.select(ATTACHMENTS, suite)):
            return 0
        columns = (store.select(t, suite).arrow(["attachments"])["attachments"] for t in tables)
        used = hashes_in(text for column in columns for text in column.unique().to_pylist())
        transaction.supersede(unused := stored.where(lambda file: file.keys["sha256"] not in used))
        return len(unused.files)

    deleted = store.update(work)
    store.scrub(suite, ATTACHMENTS)
    return deleted
