"""Feedback in files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from regua import secrets
from regua.errors import InputError
from regua.files.reader import find_files
from regua.settings import Text
from regua.sources.base import Part, Source, Window


class FileSource(Source):
    file: Text
    sheet: Text | None = None

    @property
    def default_name(self) -> str:
        return secrets.public_url(self.file)

    def parts(self, folder: Path, window: Window) -> Iterator[Part]:
        """Every file, whatever the window: only reading one tells which days it holds."""
        files = find_files(self.file, folder)
        if not files:
            raise InputError(f'No file matches "{self.default_name}" in {folder}.')
        for file in files:
            yield Part(file.name, file.digest(), partial(file.rows, sheet=self.sheet))
