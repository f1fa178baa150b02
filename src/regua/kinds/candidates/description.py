"""What is recorded of a candidate: enough to see what changed and to go back, and no secret."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regua.common.isolation.files import file_digest
from regua.common.values import digest

MOST_FILES_NAMED = 200


@dataclass(frozen=True)
class Description:
    kind: str
    model: str | None
    prompt: str | None
    settings: dict[str, Any]


def name_in(folder: Path, file: Path) -> str:
    """The same on every machine that has the project."""
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def file_hashes(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    """By name, so that a diff shows which file was edited."""
    hashes = dict(sorted((name_in(folder, file), file_digest(file)[:12]) for file in files))
    if len(hashes) > MOST_FILES_NAMED:
        return {f"{len(hashes)} files": digest(hashes, length=12)}
    return hashes
