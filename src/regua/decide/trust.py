"""Which of a suite's checks have not earned the right to decide a gate."""

from regua.decide.rules import Rule, Ruling
from regua.store.store import Store
from regua.store.tables.decisions import PROOFS
from regua.store.tables.runs import SCORES
from regua.suite.model import Suite


def distrust(store: Store, suite: Suite, *others: Store) -> list[Rule]:
    seen_to_fail = {
        fingerprint
        for place in (store, *others)
        for table in (SCORES, PROOFS)
        for file in place.select(table, suite.name).files
        for fingerprint in file.keys["seen_to_fail"]
    }
    advice = f"Give it fails_on examples, and run: regua prove {suite.name}"
    return [
        Rule(f"proof of {name}", Ruling.INCONCLUSIVE, f"It has never been seen to fail. {advice}")
        for name, check in suite.checks.items()
        if check.critical and check.fingerprint() not in seen_to_fail
    ]
