"""The name that labels, looks and decisions are signed with."""

import getpass
import os


def who() -> str:
    try:
        return os.environ.get("REGUA_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
