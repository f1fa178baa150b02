"""Reviewing in a workbook, without the web app."""

import io
from pathlib import Path

from regua.common.errors import InputError
from regua.ingest.versions.published import resolve_version
from regua.review.workbook import export_queue, import_reviews
from regua.store.store import Store
from regua.suite.model import Suite

__all__ = ["export_workbook", "import_reviews"]


def export_workbook(store: Store, suite: Suite, output: Path, limit: int) -> int:
    """Returns how many cases it wrote."""
    resolve_version(store, suite.name)
    if output.suffix.lower() != ".xlsx":
        raise InputError(f"{output} must end in .xlsx.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    if output.exists():
        raise InputError(f"{output} exists, and may hold verdicts. Name another with --output.")
    written = export_queue(store, suite, limit, workbook := io.BytesIO())
    output.write_bytes(workbook.getvalue())
    return written
