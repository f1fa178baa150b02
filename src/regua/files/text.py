"""Bytes to text, as Windows, Excel and everything else save it."""

import io
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from regua.common.errors import InputError

_SAMPLE_BYTES = 4 << 20
_NON_ASCII = bytes(range(128, 256))


def open_text(stream: IO[bytes], name: str) -> io.TextIOWrapper:
    """Line endings become LF, inside cells too: saving on Windows must not change a case."""
    sample = stream.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(_NON_ASCII)  # The cut may have split a character.
    stream.seek(0)
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise not_text(name)
    encoding = "utf-8-sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(stream, encoding, newline=None)


def not_text(name: str) -> InputError:
    return InputError(f"{name} is not all UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        return open_text(stream, str(path)).read()
