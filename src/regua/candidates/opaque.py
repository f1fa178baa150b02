"""Candidates that declare a version, since their settings do not show what they do."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from regua import secrets
from regua.candidates.base import LiveCandidate
from regua.isolation.files import file_digest
from regua.isolation.imports import local_files
from regua.settings import Text, at_key, folder_of
from regua.usercode import entries_of


class OpaqueCandidate(LiveCandidate):
    version: list[Text] | Text | None = None
    _folder: Path = PrivateAttr(Path())
    _entries: set[Path] = PrivateAttr(set())

    @property
    def is_versioned(self) -> bool:
        return bool(self.version)

    @property
    def has_listed_files(self) -> bool:
        return bool(self._listed())

    def resolved_version(self) -> Any:
        """Its text; or the hashes of its files, and of the local code that those can run."""
        if not (listed := self._listed()):
            return secrets.expand(self.version) if isinstance(self.version, str) else []
        hashes = [[file_digest(file) for file in files] for files in listed]
        named = {file.resolve() for files in listed for file in files}
        reached = [file_digest(file) for file in self.code_files() if file not in named]
        return [*hashes, {"imports": reached}] if reached else hashes

    def code_files(self) -> list[Path]:
        """The local Python that it can run."""
        found: dict[Path, None] = {}
        for files in self._listed():
            if code := [file for file in files if file.suffix == ".py"]:
                # Its imports may start at the folder that holds it, or at its package's parent.
                tops = [Path(os.path.commonpath([file.resolve().parent for file in code]))]
                while (tops[-1] / "__init__.py").is_file():
                    tops.append(tops[-1].parent)
                for top in dict.fromkeys([tops[0], tops[-1]]):
                    found |= dict.fromkeys(local_files(code, top, self._entries)[0])
        return list(found)

    def _listed(self) -> list[list[Path]]:
        """The files of each path or glob. Text that names files can only mean those files."""
        if not isinstance(self.version, str):
            return [self._files(pattern) for pattern in self.version or []]
        try:
            return [files] if self.version and (files := self._files(self.version)) else []
        except (OSError, ValueError):  # It is too long for a path, or is no glob.
            return []

    def _files(self, pattern: str) -> list[Path]:
        path = self._folder / pattern
        if path.is_file():
            return [path]
        if path.is_dir():
            found = path.rglob("*")
        else:
            found = Path(path.anchor).glob(str(path.relative_to(path.anchor)))
        return sorted(file for file in found if file.is_file() and "__pycache__" not in file.parts)

    @model_validator(mode="after")
    def _has_its_files(self, info: ValidationInfo) -> Self:
        self._folder, self._entries = folder_of(info), entries_of(info)
        for pattern in self.version if isinstance(self.version, list) else []:
            if not self._files(pattern):
                raise at_key("version", f'no file matches "{pattern}" in {self._folder}')
        return self
