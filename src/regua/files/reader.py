"""Finds files by pattern or URL, and reads any of them into rows."""

import glob
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from regua import secrets
from regua.errors import InputError
from regua.files.grids import read_delimited, read_workbook
from regua.files.records import read_json, read_json_lines, read_parquet
from regua.files.rows import Columns, Reject, Row
from regua.files.text import not_text

_DELIMITED = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class File:
    name: str
    """As the suite would write it. It holds no secret and no path of one machine."""
    filesystem: fsspec.AbstractFileSystem
    path: str

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.split("?")[0].lower().removesuffix(".gz")).suffix

    @property
    def has_types(self) -> bool:
        """Whether it tells a number from text, and empty text from no value."""
        return self.suffix not in _DELIMITED + _WORKBOOKS

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unzipped. A fault while reading them names the file."""
        compression = "gzip" if self.name.split("?")[0].lower().endswith(".gz") else None
        try:
            with self.filesystem.open(self.path, "rb", compression=compression) as stream:
                yield stream
        except UnicodeError:
            raise not_text(self.name) from None
        except (OSError, EOFError, zlib.error) as error:
            cause = secrets.Scrubber().error(str(error))
            raise InputError(f"{self.name} cannot be read: {cause}") from None

    def digest(self) -> str:
        hashed = hashlib.sha256()
        with self.open() as stream:
            while chunk := stream.read(1 << 20):
                hashed.update(chunk)
        return hashed.hexdigest()[:16]

    def rows(self, columns: Columns, sheet: str | None = None) -> Iterator[Row | Reject]:
        workbook = partial(read_workbook, sheet=sheet)
        readers: dict[str, Callable[[IO[bytes], str, Columns], Iterator[Row | Reject]]] = {
            **dict.fromkeys(_DELIMITED, read_delimited),
            **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
            ".json": read_json,
            ".parquet": read_parquet,
            **dict.fromkeys(_WORKBOOKS, workbook),
        }
        if self.suffix not in readers:
            raise InputError(f"{self.name} must end in one of: {', '.join(readers)}.")
        with self.open() as stream:
            yield from readers[self.suffix](stream, self.name, columns)
        if columns.names and (lacking := columns.lacking(columns.required)):
            raise columns.missing_column(self.name, lacking[0])


def find_files(pattern: str, folder: Path) -> list[File]:
    """The files that match, by name. Hidden files and Excel's lock files are not among them."""
    target = secrets.expand(pattern)
    if "://" in target:
        filesystem, path = fsspec.url_to_fs(target, use_listings_cache=False)
        paths = [path for path in filesystem.glob(path) if filesystem.isfile(path)]
        files = [
            File(secrets.public_url(filesystem.unstrip_protocol(path)), filesystem, path)
            for path in paths
        ]
    else:
        target = os.path.expanduser(target)  # noqa: PTH111 (Path would tidy the pattern)
        names = [target] if (folder / target).is_file() else _glob(target, folder)
        files = [
            File(os.path.normpath(name), LocalFileSystem(), str(folder / name))
            for name in names
            if (folder / name).is_file()
        ]
    visible = (file for file in files if not PurePosixPath(file.name).name.startswith((".", "~$")))
    return sorted(visible, key=lambda file: file.name)


def _glob(pattern: str, folder: Path) -> list[str]:
    return glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (it may be absolute)
