"""The names that a candidate has had."""

from regua.store.store import Store
from regua.store.tables.candidates import TRIES
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite


def names_of(store: Store, suite: Suite, name: str, fingerprint: str) -> set[str]:
    """Its own, and any that had one of its fingerprints and is gone from the suite."""
    files = (file for table in (RESULTS, TRIES) for file in store.select(table, suite.name).files)
    pairs = {(file.keys["candidate"], file.keys["candidate_fingerprint"]) for file in files}
    own = {fingerprint} | {its for other, its in pairs if other == name}
    return {name} | {other for other, its in pairs if its in own} - suite.candidates.keys()
