"""Which files are a team's own code, and their hashes."""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

_ALWAYS_INSTALLED = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[2])


def file_digest(path: Path) -> str:
    """Line endings are left out, so a checkout on Windows gives the same hash."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def is_installed(path: Path, beside: Path) -> bool:
    """Whether a file is part of Python, Regua or a library, and not of the code `beside` it."""
    if path.parent == beside.parent:
        return False
    libraries = (folder for entry in sys.path if (folder := _library_folder(entry)))
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(
        path.is_relative_to(folder) and not beside.is_relative_to(folder)
        for folder in (*_ALWAYS_INSTALLED, *libraries)
    )


@cache
def _library_folder(entry: str) -> Path | None:
    """`pip install --target` makes one of any name."""
    folder = Path(entry).resolve()
    return folder if any(folder.glob("*.dist-info")) else None
