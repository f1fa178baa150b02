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

    @property
    def system(self) -> str | None:
        """What does the answering: the model, the function, the URL or the file's contents. Two
        prompts for one model make the same mistakes, so they are one system."""
        if self.model:
            return self.model.rpartition("/")[2]
        named = self.settings.get("contents") or self.settings.get(self.kind)
        return str(named) if named else None


def name_in(folder: Path, file: Path) -> str:
    """The same on every machine that has the project."""
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def file_hashes(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    """By name, so that a diff shows which file was edited."""
    hashes = dict(sorted((name_in(folder, file), file_digest(file)[:12]) for file in files))
    if len(hashes) > MOST_FILES_NAMED:
        return {f"{len(hashes)} files": digest(hashes, length=12)}
    return hashes
