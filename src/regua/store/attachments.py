"""The images and PDFs of a suite's cases. Each is stored once, under a hash of its content."""

import base64
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from regua.common.attachments import REFERENCE
from regua.common.values import map_strings
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.feedback import ATTACHMENTS


class Attachments:
    """Without `heldout`, only those that a dev case has."""

    def __init__(self, store: Store, suite: str, *, heldout: bool) -> None:
        files = store.select(ATTACHMENTS, suite)
        self._files = files.where(lambda file: heldout or not file.heldout)

    def __bool__(self) -> bool:
        return bool(self._files)

    def read(self, sha256: str) -> tuple[str, bytes] | None:
        """Its media type, and its data."""
        for row in self._by_hash[sha256].rows() if sha256 in self._by_hash else ():
            return row["type"], row["data"]
        return None

    def filled(self, value: Any) -> Any:
        """JSON values, with a data URL for each text that is a reference to one of these."""

        def as_data(text: str) -> str:
            found = (named := REFERENCE.fullmatch(text)) and self.read(named["sha256"])
            return (
                f"data:{found[0]};base64,{base64.b64encode(found[1]).decode()}" if found else text
            )

        return map_strings(value, as_data)

    @cached_property
    def _by_hash(self) -> dict[str, Selection]:
        return {one.files[0].keys["sha256"]: one for one in self._files.singles()}


def hashes_in(references: Iterable[str | None]) -> set[str]:
    return {found["sha256"] for text in references for found in REFERENCE.finditer(text or "")}
