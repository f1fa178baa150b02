"""Which of a suite's checks have not earned the right to decide a gate."""

from dataclasses import replace

from regua.analysis.gate.rules import GateVerdict, Rule
from regua.evaluation.results.corrected import latest_calibration
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS, PROOFS
from regua.store.tables.runs import SCORES
from regua.suite.model import Suite


def distrust(store: Store, suite: Suite, *others: Store) -> list[Rule]:
    """Calibrations are read from `store`. A check may have been seen to fail in any of them."""
    seen_to_fail = {
        fingerprint
        for place in (store, *others)
        for table in (SCORES, PROOFS)
        for file in place.select(table, suite.name).files
        for fingerprint in file.keys["seen_to_fail"]
    }
    rules = []
    for name, check in suite.declared_checks.items():
        has_failed = check.fingerprint() in seen_to_fail
        if check.is_judged:
            calibration = latest_calibration(store, suite.name, check.verdict_fingerprint())
            has_failed |= bool(calibration and calibration["tn"])
            if reason := why_not_trusted(store, suite, name, check.verdict_fingerprint()):
                rules.append(Rule(f"judge {name}", GateVerdict.INCONCLUSIVE, reason, check=name))
        if check.critical and not has_failed:
            advice = f"Give it fails_on examples, and run: regua prove {suite.name}"
            reason = f"It has never been seen to fail. {advice}"
            rules.append(Rule(f"proof of {name}", GateVerdict.INCONCLUSIVE, reason))
    return rules


def why_not_trusted(store: Store, suite: Suite, name: str, fingerprint: str) -> str | None:
    """Of a judge, in a check or in a metric."""
    if calibration := latest_calibration(store, suite.name, fingerprint):
        problem = suite.calibration.shortfall(calibration)
    else:
        names = store.select(CALIBRATIONS, suite.name).rows(["check_name"])
        was = any(row["check_name"] == name for row in names)
        problem = (
            "it has been edited since it was calibrated" if was else "it has not been calibrated"
        )
    advice = f"See: regua calibrate {suite.name} {name}"
    return problem and f"This judge may not decide: {problem}. {advice}"


def with_distrust(rules: list[Rule], distrusted: list[Rule]) -> list[Rule]:
    """A judge that may not pass a candidate may not fail one. Another critical check still can."""
    judges = {rule.check for rule in distrusted if rule.check}
    return [
        replace(
            rule, verdict=GateVerdict.INCONCLUSIVE, reason=f"{rule.reason} That rests on the judge."
        )
        if judges and rule.verdict == GateVerdict.FAIL and rule.check in (None, *judges)
        else rule
        for rule in rules
    ] + distrusted
