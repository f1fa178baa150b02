"""The name that labels, looks and decisions are signed with."""

import getpass
import os
from contextvars import ContextVar

# The web app serves several people from one process.
visitor: ContextVar[str | None] = ContextVar("visitor", default=None)


def who() -> str:
    try:
        return visitor.get() or os.environ.get("REGUA_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
