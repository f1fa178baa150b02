"""Writes that survive a crash, and that no reader sees half of."""

import os
import uuid
from pathlib import Path


def sync(path: Path) -> None:
    """Flushes a file's bytes, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.draft")


def create(path: Path, text: str) -> bool:
    """Writes a whole file, unless it exists. Of writers that race, exactly one gets True."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        draft.write_text(text, encoding="utf-8")
        sync(draft)
        os.link(draft, path)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)
    return True
