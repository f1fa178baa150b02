"""The record of what each candidate was: one row for each fingerprint that it has had."""

from dataclasses import asdict
from typing import Any

from regua.common import clock
from regua.common.secrets import Scrubber
from regua.common.values import from_json, map_strings, storable, to_json
from regua.kinds.candidates.base import LiveCandidate
from regua.kinds.candidates.description import Description
from regua.store.schema import ERASED
from regua.store.store import Store
from regua.store.tables.candidates import CANDIDATES
from regua.store.transaction import Transaction
from regua.suite.branch import head_commit
from regua.suite.model import Suite


def record_candidate(
    store: Store, transaction: Transaction, suite: Suite, name: str, fingerprint: str
) -> None:
    """Does nothing for a fingerprint that is on record. The caller holds the asking lock."""
    keys: dict[str, Any] = {"candidate": name, "candidate_fingerprint": fingerprint}
    if store.select(CANDIDATES, suite.name, **keys):
        return
    candidate = suite.candidate(name)
    row = asdict(candidate.describe())
    secrets: list[str] = []
    if isinstance(candidate, LiveCandidate):
        secrets = candidate.secrets()
        if suite.has_episodes:
            row["settings"]["environment, user and limits"] = suite.setting_fingerprint()
    scrubber = Scrubber(secrets)
    row = map_strings(row, lambda text: scrubber.settings(storable(text)))
    row |= {
        "settings": to_json(row["settings"]),
        "git_commit": head_commit(suite.folder),
        "first_seen_at": clock.now(),
    }
    transaction.write(CANDIDATES, suite.name, [row], **keys)


def recorded_as(store: Store, suite: str, name: str, fingerprint: str) -> Description | None:
    """None for a fingerprint that was last run before there was a record."""
    files = store.select(CANDIDATES, suite, candidate=name, candidate_fingerprint=fingerprint)
    for row in files.rows(["kind", "model", "prompt", "settings"]):
        settings = {"settings": ERASED} if row["settings"] == ERASED else from_json(row["settings"])
        return Description(row["kind"], row["model"], row["prompt"], settings)
    return None
