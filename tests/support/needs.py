"""What some tests need from outside the repository. In CI its absence fails; elsewhere it skips."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def reference(name):
    """Public data with known results. It has its own licences, so it is kept out of the project."""
    root = Path(os.environ.get("REFERENCE_DATA") or REPOSITORY.parent / "shared" / "reference")
    return root / name if (root / name).exists() else lacking(f"{name} in REFERENCE_DATA")


def program(name):
    folders = [*map(str, REPOSITORY.glob(".tools/*/bin")), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or lacking(f"{name} on the PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result
