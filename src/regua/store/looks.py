"""The log of looks at held-out data."""

import getpass
import os
import re

from regua import clock
from regua.store.store import Store
from regua.store.tables.datasets import HELDOUT_LOG

EVERY_SUITE = "(all)"
_LITERAL = re.compile(r"'(?:[^']|'')*'|(\$\w*\$).*?\1", re.DOTALL)


def who() -> str:
    try:
        return os.environ.get("REGUA_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


def log_look(store: Store, suite: str, action: str, detail: str, reason: str | None) -> None:
    """Call it before the look: if the log cannot be written, nothing is shown."""
    row = {
        "looked_at": clock.now(),
        "who": who(),
        "action": action,
        "detail": detail,
        "reason": reason,
    }
    with store.transaction() as transaction:
        transaction.write(HELDOUT_LOG, suite, [row])


def log_query(store: Store, query: str, reason: str | None) -> None:
    """A query may read any suite, so it is logged under EVERY_SUITE.

    Anyone may read the log, and a query's string literals may be held-out text.
    """
    log_look(store, EVERY_SUITE, "sql", _LITERAL.sub("'…'", query)[:2000], reason)
