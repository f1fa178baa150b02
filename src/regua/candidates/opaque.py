"""Candidates whose code we cannot see, and which so declare a version."""

from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from regua import secrets
from regua.candidates.base import LiveCandidate
from regua.settings import Text, at_key, folder_of
from regua.usercode import file_digest


class OpaqueCandidate(LiveCandidate):
    version: list[Text] | Text | None = None

    _folder: Path = PrivateAttr(Path())

    @property
    def is_versioned(self) -> bool:
        return bool(self.version)

    def resolved_version(self) -> Any:
        if isinstance(self.version, str) and not self._is_file(self.version):
            return secrets.expand(self.version)
        patterns = [self.version] if isinstance(self.version, str) else self.version or []
        return [[file_digest(file) for file in self._files(pattern)] for pattern in patterns]

    def _is_file(self, text: str) -> bool:
        """`version: router.py` can only mean the file, and as text it would never change."""
        return len(text) < 200 and (self._folder / text).is_file()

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
        self._folder = folder_of(info)
        for pattern in self.version if isinstance(self.version, list) else []:
            if not self._files(pattern):
                raise at_key("version", f'no file matches "{pattern}" in {self._folder}')
        return self
