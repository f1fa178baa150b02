"""A check made of other checks, and one that stands in for a check yet to be written."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from regua.calls.base import Endpoint
from regua.calls.questions import Ask, never_asked
from regua.common.settings import Text
from regua.common.templates import MissingDataError
from regua.kinds.checks.base import Check, CheckError, Finding, Status, Trial

if TYPE_CHECKING:
    from regua.kinds.checks.registry import AnyCheck

_ROUNDING = 1e-9


class Composite(Check):
    """Without a threshold, each part with a weight must pass. With one, only the score counts."""

    type: Literal["composite"]
    """Passes if each of its parts that has a weight passes. A skipped part never passes."""
    checks: list["AnyCheck"] = Field(min_length=1)
    """Its parts."""
    threshold: float | None = Field(None, ge=0, le=1)
    """If this is set, only the parts' weighted score counts, and it must reach this."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset[str]().union(*(check.reads for check in self.checks if not check.when))

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(*(check.needs for check in self.checks))

    @property
    def models(self) -> list[Endpoint]:
        return [model for check in self.checks for model in check.models]

    @property
    def is_judged(self) -> bool:
        return any(check.is_judged for check in self.checks)

    def caveat(self, trial: Trial) -> str | None:
        caveats = (check.caveat(trial) for check in self.checks if not check.is_left_out(trial))
        return next(filter(None, caveats), None)

    def failing_steps(self, trial: Trial) -> list[int]:
        parts = (check for check in self.checks if not check.models and not self.negated)
        failed = (c for c in parts if (v := c.grade(trial)) and v.status == Status.FAIL)
        return [step for check in failed for step in check.failing_steps(trial)]

    def code(self) -> Any:
        return [check.fingerprint() for check in self.checks]

    def prepare(self) -> None:
        for check in self.checks:
            check.prepare()

    def examine(self, trial: Trial) -> Finding:
        return self.consult(trial, never_asked)

    def consult(self, trial: Trial, ask: Ask) -> Finding:
        parts = [(check.weight, v) for check in self.checks if (v := check.grade(trial, ask=ask))]
        if not parts:
            raise MissingDataError("none of its parts applies")
        total = sum(weight for weight, _ in parts) or 1
        least = sum(weight * (verdict.score or 0) for weight, verdict in parts) / total
        most = least + sum(weight for weight, verdict in parts if verdict.score is None) / total
        failed = [v.reason or "" for weight, v in parts if weight and v.status == Status.FAIL]
        if self.threshold is None:
            fails, holds = bool(failed), most == least
        else:
            fails, holds = most < self.threshold - _ROUNDING, least >= self.threshold - _ROUNDING
            failed.insert(0, f"its score is {least:.2f}, against {self.threshold:g}")
        if fails:
            return Finding(False, "; ".join(failed), least)
        for status, error in ((Status.SKIPPED, MissingDataError), (Status.ERROR, CheckError)):
            # A score can outweigh an error, but a part that never ran must not pass unnoticed.
            for _, verdict in parts if status == Status.SKIPPED or not holds else ():
                if verdict.status == status:
                    raise error(verdict.reason)
        passed = "; ".join(v.why_it_passed for _, v in parts if v.why_it_passed)
        return Finding(True, "; ".join(failed) or f"all of its parts pass: {passed}", least)

    @model_validator(mode="after")
    def _has_plain_parts(self) -> Self:
        if any(check.critical or getattr(check, "optional", False) for check in self.checks):
            raise ValueError("a part cannot be critical or optional")
        return self


class Todo(Check):
    type: Literal["todo"]
    """Always skips, so no gate passes until it is replaced."""
    reason: Text
    """What is left to do."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset()

    def examine(self, trial: Trial) -> Finding:
        raise MissingDataError(f"it has yet to be written: {self.reason}")
