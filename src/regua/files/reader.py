"""Finds files by pattern or URL, and reads any of them into rows."""

import glob
import gzip
import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from regua.common import secrets
from regua.common.errors import InputError
from regua.files.grids import read_delimited, read_workbook, sheet_names
from regua.files.records import read_json, read_json_lines, read_parquet, read_yaml
from regua.files.rows import Columns, Reject, Row
from regua.files.text import not_text

_DELIMITED = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_VERSION_MARKS = ("ETag", "etag", "generation")


@dataclass(frozen=True)
class File:
    """One file of rows, on a disk or at a URL."""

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
        is_zipped = self.name.split("?")[0].lower().endswith(".gz")
        try:
            with self._seekable() as stream:
                yield (
                    cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
                    if is_zipped
                    else stream
                )
        except UnicodeError:
            raise not_text(self.name) from None
        except (OSError, EOFError, zlib.error) as error:
            raise _unreadable(self.name, error) from None

    def stamp(self) -> str:
        """Changes when its content does. A store's own mark spares us the download."""
        with _remote_faults(self.name):
            about = {} if self._is_local else self.filesystem.info(self.path)
        marks = [str(about[name]) for name in _VERSION_MARKS if about.get(name)]
        return marks[0] if marks else self.digest()

    def digest(self) -> str:
        hashed = hashlib.sha256()
        with self.open() as stream:
            while chunk := stream.read(1 << 20):
                hashed.update(chunk)
        return hashed.hexdigest()[:16]

    def folder_or(self, other: Path) -> Path:
        """The folder that holds it, if it is on this machine."""
        return Path(self.path).parent if self._is_local else other

    def sheets(self) -> list[str]:
        """Of a workbook."""
        if self.suffix not in _WORKBOOKS:
            return []
        with self.open() as stream:
            return sheet_names(stream, self.name)

    def rows(self, columns: Columns, sheet: str | None = None) -> Iterator[Row | Reject]:
        workbook = partial(read_workbook, sheet=sheet)
        readers: dict[str, Callable[[IO[bytes], str, Columns], Iterator[Row | Reject]]] = {
            **dict.fromkeys(_DELIMITED, read_delimited),
            **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
            ".json": read_json,
            **dict.fromkeys([".yaml", ".yml"], read_yaml),
            ".parquet": read_parquet,
            **dict.fromkeys(_WORKBOOKS, workbook),
        }
        if self.suffix not in readers:
            raise InputError(f"{self.name} must end in one of: {', '.join(readers)}.")
        with self.open() as stream:
            yield from readers[self.suffix](stream, self.name, columns)
        if columns.names and (lacking := columns.lacking(columns.required)):
            raise columns.missing_column(self.name, lacking[0])

    @property
    def _is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @contextmanager
    def _seekable(self) -> Iterator[IO[bytes]]:
        with Path(self.path).open("rb") if self._is_local else TemporaryFile() as stream:
            if not self._is_local:
                with _remote_faults(self.name), self.filesystem.open(self.path, "rb") as remote:
                    shutil.copyfileobj(remote, stream, 8 << 20)
                stream.seek(0)
            yield stream


def local_file(path: Path) -> File:
    """A file that a command names. Its name is no pattern."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return File(path.name, LocalFileSystem(), str(path))


def require_files(pattern: str, folder: Path) -> list[File]:
    if files := _find_files(pattern, folder):
        return files
    place = "" if "://" in secrets.expand(pattern) else f" in {folder}"
    raise InputError(f'No file matches "{secrets.public_url(pattern)}"{place}.')


def _find_files(pattern: str, folder: Path) -> list[File]:
    """The files that match, by name. Hidden files and Excel's lock files are not among them."""
    target = secrets.expand(pattern)
    if "://" in target:
        with _remote_faults(secrets.public_url(pattern)):
            filesystem, path = fsspec.url_to_fs(target, use_listings_cache=False)
            found = filesystem.glob(path, detail=True)
        paths = [path for path, about in found.items() if about["type"] == "file"]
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


def _either_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]"


def _glob(pattern: str, folder: Path) -> list[str]:
    """Windows saves EXPORT.CSV, and *.csv must not pass it over in silence."""
    pattern = re.sub(
        r"(?<=\*)(\.\w+)+$", lambda end: re.sub(r"[A-Za-z]", _either_case, end[0]), pattern
    )
    return glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (it may be absolute)


@contextmanager
def _remote_faults(name: str) -> Iterator[None]:
    """Each store's client has errors of its own."""
    try:
        yield
    except Exception as error:
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> InputError:
    cause = secrets.Scrubber().error(str(error) or type(error).__name__)
    return InputError(f"{name} cannot be read: {cause}")
