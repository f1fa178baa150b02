"""The name that labels, looks and decisions are signed with."""

import getpass
import os
from contextvars import ContextVar

# The web app serves several people from one process.
visitor: ContextVar[str | None] = ContextVar("visitor", default=None)


def given_name() -> str | None:
    """None where only the login name says who this is."""
    return visitor.get() or os.environ.get("REGUA_USER", "").strip() or None


def who() -> str:
    try:
        return given_name() or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
