"""What the overview says of each judge."""

from dataclasses import dataclass

from regua.store.store import Store
from regua.suite.model import Suite
from regua.versions.verdicts import human_verdicts
from regua.wording import count


@dataclass(frozen=True)
class JudgeRow:
    check: str
    is_trusted: bool
    evidence: str


def judge_names(suite: Suite) -> list[str]:
    return [name for name, check in suite.checks.items() if str(check.type) == "judge"]


def judge_rows(store: Store, suite: Suite) -> list[JudgeRow]:
    names = judge_names(suite)
    given = count(len(human_verdicts(store, suite)) if names else 0, "verdict")
    return [JudgeRow(name, False, f"Not calibrated. Reviewers gave {given}.") for name in names]
