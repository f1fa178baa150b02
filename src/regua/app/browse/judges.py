"""What the overview says of each judge that may decide a gate."""

from dataclasses import dataclass

from regua.common.wording import count, percent
from regua.evaluation.results.corrected import latest_calibration
from regua.store.store import Store
from regua.suite.model import Suite


@dataclass(frozen=True)
class TrustedJudge:
    check: str
    evidence: str


def judge_names(suite: Suite) -> list[str]:
    return [name for name, check in suite.declared_checks.items() if check.is_judged]


def trusted_judges(store: Store, suite: Suite) -> list[TrustedJudge]:
    """The others are among the gate's own reasons for distrust."""
    judges = []
    for name in judge_names(suite):
        row = latest_calibration(store, suite.name, suite.check(name).verdict_fingerprint())
        if row and not suite.calibration.shortfall(row):
            passes = f"{percent(row['good_passed'])} of {count(row['n_good'], 'good answer')}"
            catches = f"{percent(row['bad_caught'])} of {count(row['n_bad'], 'bad one')}"
            judges.append(TrustedJudge(name, f"It passes {passes}, and catches {catches}."))
    return judges
