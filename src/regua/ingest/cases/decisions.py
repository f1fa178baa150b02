"""What people decide about a case: its label, or that it should leave the set."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from regua.common import clock
from regua.common.errors import InputError
from regua.common.who import who
from regua.ingest.cases.placement import DEV
from regua.ingest.cases.settled import open_settlement
from regua.ingest.cases.splits import ledger
from regua.ingest.feedback.stored import open_feedback
from regua.store.schema import Table
from regua.store.store import Store
from regua.store.tables.datasets import LABELS, RETIREMENTS
from regua.suite.model import Suite


def label(
    store: Store, suite: Suite, case_id: str, expected: str | None, failure_mode: str | None
) -> str | None:
    """Records one reviewer's vote. Returns why the next version will lack it, if it will."""
    decision = {
        "expected": suite.redacted((expected or "").strip()) or None,
        "failure_mode": (failure_mode or "").strip() or None,
    }
    if not any(decision.values()):
        raise InputError("A label needs --expected, --failure-mode or both.")
    _record(store, suite, LABELS, [case_id], decision)
    with open_settlement(store, suite.name) as database:
        query = "SELECT retired, disputed, expected, failure_mode FROM settled WHERE case_id = $1"
        found = database.execute(query, [case_id]).fetchone()
    retired, disputed, *settled = found or (False, False, *decision.values())
    if retired:
        return "it is retired, and only regua dataset retire --undo brings it back"
    if disputed:
        return "its reviewers disagree, so it waits until a majority of them agrees"
    if any(given not in (None, won) for given, won in zip(decision.values(), settled, strict=True)):
        return "more of its reviewers said otherwise"
    return None


def retire(
    store: Store, suite: Suite, case_ids: Sequence[str], reason: str, *, undo: bool = False
) -> None:
    if not reason.strip():
        raise InputError("Say why, with --reason.")
    _record(
        store, suite, RETIREMENTS, case_ids, {"retired": not undo, "reason": suite.redacted(reason)}
    )


def _record(
    store: Store, suite: Suite, table: Table, case_ids: Sequence[str], decision: dict[str, Any]
) -> None:
    wanted = pa.table({"case_id": list(case_ids)})
    with open_feedback(store, suite, wanted=wanted, splits=ledger(store, suite.name)) as database:
        cases = database.sql("""
            SELECT case_id, split, arg_min(text_id, (moment, input)) AS text_id
            FROM feedback SEMI JOIN wanted USING (case_id) JOIN splits USING (case_id)
            GROUP BY ALL""").to_arrow_table().to_pylist()  # fmt: skip
    for unknown in sorted(set(case_ids) - {case["case_id"] for case in cases}):
        raise InputError(
            f'{suite.name} has no case "{unknown}". '
            "The latest_cases and awaiting_review views list their ids."
        )
    signed = decision | {"decided_by": who(), "decided_at": clock.now()}
    with store.transaction() as transaction:
        for heldout in {case["split"] != DEV for case in cases}:
            rows = [table.own(case) | signed for case in cases if (case["split"] != DEV) == heldout]
            transaction.write(table, suite.name, rows, heldout=heldout)
