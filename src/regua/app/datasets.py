"""Dataset versions and their cases: list, compare, export, label and retire."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

from regua.app.heldout import log_look
from regua.common.errors import InputError
from regua.ingest.cases.decisions import label, retire
from regua.ingest.versions.diff import Diff, diff_versions
from regua.ingest.versions.export import FORMATS, export_cases
from regua.ingest.versions.published import (
    StoredCases,
    list_versions,
    parent_version,
    resolve_version,
)
from regua.store.attachments import Attachments
from regua.store.store import Store
from regua.suite.model import Suite

__all__ = ["diff", "export", "label", "list_versions", "retire"]


def diff(
    store: Store,
    suite: Suite,
    old: str | None,
    new: str | None,
    *,
    heldout: bool,
    reason: str | None,
) -> Diff:
    """By default, `new` is the last day's version and `old` is its parent."""
    new = resolve_version(store, suite.name, new)
    old = resolve_version(store, suite.name, old) if old else parent_version(store, suite.name, new)
    if heldout:
        log_look(store, suite, "diff", f"{old} to {new}", reason)
    return diff_versions(store, suite.name, old, new, heldout=heldout)


def export(
    store: Store,
    suite: Suite,
    version: str | None,
    format: str,
    open_output: Callable[[], AbstractContextManager[IO[bytes]]],
    *,
    heldout: bool,
    reason: str | None,
) -> tuple[str, int]:
    """Returns the version and its number of cases. A refusal leaves the output unopened."""
    if format not in FORMATS:
        raise InputError(f'Cannot write "{format}". Set --format to one of: {", ".join(FORMATS)}.')
    version = resolve_version(store, suite.name, version)
    if heldout:
        log_look(store, suite, "export", version, reason)
    cases = StoredCases(store, suite, version, "heldout" if heldout else "dev")
    with open_output() as stream:
        export_cases(cases, Attachments(store, suite.name, heldout=heldout), format, stream)
    return version, len(cases.arrow())
