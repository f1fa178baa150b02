"""Looks at held-out data: each is logged, and past a budget each needs a reason."""

import re
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta

from regua.common import clock
from regua.common.errors import InputError
from regua.common.who import who
from regua.store.store import Store
from regua.store.tables.datasets import HELDOUT_LOG
from regua.suite.model import Suite

EVERY_SUITE = "(all)"
_LITERAL = re.compile(r"'(?:[^']|'')*'|(\$\w*\$).*?\1", re.DOTALL)


def log_look(
    store: Store, suite: Suite, action: str, detail: str, reason: str | None, look: str = ""
) -> None:
    """Call it before the look. Rows that share a `look`, as one command's do, count once."""
    _log(store, suite.name, [suite], action, detail, reason, look)


def log_look_once(
    store: Store, suite: Suite, action: str, detail: str, reason: str | None, since: datetime
) -> None:
    """Logs nothing if this person has had the same look since then, as after a double click."""
    with store.lock(f"beginning-{suite.name}"):
        if (last_look(store, suite, action) or since) <= since:
            log_look(store, suite, action, detail, reason)


def last_look(store: Store, suite: Suite, action: str) -> datetime | None:
    """This person's."""
    rows = store.select(HELDOUT_LOG, suite.name).rows()
    own = (row["looked_at"] for row in rows if (row["who"], row["action"]) == (who(), action))
    return max(own, default=None)


def log_query(store: Store, suites: Sequence[Suite], query: str, reason: str | None) -> None:
    """A query may read any suite, so it counts against them all.

    Anyone may read the log, and a query's string literals may be held-out text.
    """
    _log(store, EVERY_SUITE, suites, "sql", _LITERAL.sub("'…'", query)[:2000], reason, "")


def require_allowance(store: Store, suite: Suite, reason: str | None, look: str = "") -> None:
    budget = suite.heldout_budget
    since = clock.now() - timedelta(days=budget.days)
    files = store.select(HELDOUT_LOG).where(lambda file: file.suite in (suite.name, EVERY_SUITE))
    looks = {row["look"] for row in files.rows(["look", "looked_at"]) if row["looked_at"] > since}
    if len(looks) >= budget.looks and look not in looks and not (reason or "").strip():
        raise InputError(
            f"The held-out split of {suite.name} has had {len(looks)} looks in {budget.days} days, "
            "and each one fits your choices to it a little more. To look again, give --reason."
        )


def _log(
    store: Store,
    filed_under: str,
    suites: Sequence[Suite],
    action: str,
    detail: str,
    reason: str | None,
    look: str,
) -> None:
    row = {"look": look or uuid.uuid4().hex, "action": action, "detail": detail, "reason": reason}
    with store.lock("looking"), store.transaction() as transaction:
        for suite in suites:
            require_allowance(store, suite, reason, look)
        transaction.write(
            HELDOUT_LOG, filed_under, [row | {"looked_at": clock.now(), "who": who()}]
        )
