"""Reads the images and PDFs that a row names, by path or as data URLs."""

import base64
import binascii
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from regua.common.attachments import PDF
from regua.common.errors import InputError
from regua.common.values import first_of, is_blank, read_structure
from regua.files.reader import File
from regua.files.rows import BadValueError

MAX_BYTES, MAX_IN_A_ROW = 20_000_000, 20
# By content, and never by name. Nothing that a browser could run, such as SVG, is among them.
_TYPES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF: rb"\s*%PDF-",
}
_TOO_LARGE = f"an attachment is over {MAX_BYTES // 1_000_000} MB"


@dataclass(frozen=True)
class Attached:
    type: str
    data: bytes

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def reference(self) -> str:
        return f"attachment:{self.type};{self.sha256}"


def read_attached(cell: Any, folder: Path, suite_folder: Path) -> list[Attached]:
    """`folder` is the source's. Raises BadValueError, which names no path: one may be personal."""
    if len(items := _items(cell, folder)) > MAX_IN_A_ROW:
        raise BadValueError(f"it has more than {MAX_IN_A_ROW} attachments")
    found = []
    for item in items:
        data = item if isinstance(item, bytes) else _read(item, folder, suite_folder)
        if len(data) > MAX_BYTES:
            raise BadValueError(_TOO_LARGE)
        kinds = (kind for kind, start in _TYPES.items() if re.match(start, data[:64], re.DOTALL))
        if (kind := next(kinds, None)) is None:
            raise BadValueError("an attachment is not a PNG, JPEG, GIF, WebP or PDF file")
        found.append(Attached(kind, data))
    return found


def references(values: dict[str, Any], file: File, suite_folder: Path, place: str) -> list[str]:
    """For a row of answers or labels, which is matched to a case and stores nothing."""
    if (cell := values.get("attachments")) is None:
        return []
    try:
        return [
            a.reference for a in read_attached(cell, file.folder_or(suite_folder), suite_folder)
        ]
    except BadValueError as error:
        raise InputError(f"{place}: {error}.") from None


def _items(cell: Any, folder: Path) -> list[str | bytes]:
    if isinstance(cell := read_structure(cell), str) and not cell.lstrip().startswith("data:"):
        # A sheet has no lists, so people type separators. A name may hold one too.
        is_one = len(cell) < 256 and "\0" not in cell and (folder / cell.strip()).is_file()
        cell = cell if is_one else re.split(r"[;,|\n]", cell)
    listed = cell if isinstance(cell, list) else [cell]
    items = [first_of(i, "bytes", "path", "url") if isinstance(i, dict) else i for i in listed]
    if not all(
        isinstance(i, str | bytes) or is_blank(own) for i, own in zip(items, listed, strict=True)
    ):
        raise BadValueError("attachments must be a path or a data URL, or a list of those")
    return [item for item in items if not is_blank(item)]


def _read(name: str, folder: Path, suite_folder: Path) -> bytes:
    if (name := name.strip()).startswith("data:"):
        return _decoded(name)
    if "://" in name:
        raise BadValueError(
            "an attachment is a URL, and Regua fetches none; give a path or its data"
        )
    try:
        places = [(start / name.replace("\\", "/")).resolve() for start in (folder, suite_folder)]
        if not (inside := [place for place in places if place.is_relative_to(folder.resolve())]):
            raise BadValueError("an attachment's path leads out of the source's folder")
        if (path := next((place for place in inside if place.is_file()), None)) is None:
            raise BadValueError("an attachment's file is not there")
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError, RuntimeError):
        raise BadValueError("an attachment's file cannot be read") from None


def _decoded(url: str) -> bytes:
    head, _, data = url.partition(",")
    if len(data) > 1.4 * MAX_BYTES:
        raise BadValueError(_TOO_LARGE)
    try:
        if head.lower().endswith(";base64"):
            return base64.b64decode("".join(data.split()), validate=True)
    except (binascii.Error, ValueError):
        pass
    raise BadValueError("an attachment's data URL is not base64")
