"""Collects the verdicts of the checks that guard a stage's data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from regua.common.errors import ReguaError


class DataChecks(NamedTuple):
    """The checks of one stage: their descriptions, by name."""

    blocking: dict[str, str]
    warning: dict[str, str]


@dataclass(frozen=True)
class Finding:
    """What one data check found. It passed if there are no problems."""

    problems: list[str]
    warns: bool
    metadata: dict[str, int] = field(default_factory=dict)


class Guard:
    """The findings of one stage, by check. They outlast the error that a failed check raises."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}

    def warn(self, check: str, problems: list[str], **metadata: int) -> None:
        self.findings[check] = Finding(problems, True, metadata)

    def block(self, check: str, problems: list[str], **metadata: int) -> None:
        self.findings[check] = Finding(problems, False, metadata)

    def require(self, check: str, holds: bool, fault: str) -> None:
        """For one of Regua's own invariants. Raising stops the commit."""
        self.block(check, [] if holds else [fault])
        if not holds:
            raise broken(fault)

    @property
    def warnings(self) -> list[str]:
        return [text for found in self.findings.values() if found.warns for text in found.problems]


def broken(what: str) -> ReguaError:
    """For a check that only a fault in Regua or a damaged store could fail."""
    return ReguaError(f"{what}, so nothing was published. This is a fault in Regua or its store.")
