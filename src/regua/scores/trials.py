"""Grades one response with every check, and gives the trial its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from regua.candidates.base import Case
from regua.checks.base import Check, Status, Trial, Verdict
from regua.checks.carried import with_carried
from regua.responses.episodes import OVERRUNS
from regua.responses.oracle import Asker, Oracle
from regua.templates import USAGE_NAMES
from regua.values import as_structure, from_json

TRUNCATED = "length"
# Stands for a check in the scores of an agent that overran. Its other checks still give credit.
LIMITS = "(limits)"
WORST_FIRST = (Status.FAIL, Status.ERROR, Status.SKIPPED, Status.PASS)


@dataclass(frozen=True, slots=True)
class GradingItem:
    case_id: str
    trial: Trial
    instead: Verdict | None = None
    """The verdict on a trial that holds nothing to check."""
    carried: Mapping[str, Check] = field(default_factory=dict)


def to_trial(case: Case, expected: Any, response: Mapping[str, Any]) -> Trial:
    retrieved, transcript, outcome = (response[n] for n in ("context", "transcript", "outcome"))
    return Trial(
        input=case.input,
        context=case.context if retrieved is None else as_structure(retrieved),
        metadata=case.metadata,
        expected=expected,
        output=response["output"],
        transcript=None if transcript is None else from_json(transcript),
        outcome=None if outcome is None else from_json(outcome),
        **{name: response[name] for name in USAGE_NAMES},
    )


def verdict_without_checks(response: Mapping[str, Any]) -> Verdict | None:
    """The verdict on a response that holds nothing to check. Silence must not pass a `not`."""
    if response["error"] is not None:
        return Verdict(
            Status.SKIPPED if response["missing"] else Status.ERROR, None, response["error"]
        )
    is_cut_off = response["finish_reason"] == TRUNCATED and not (response["output"] or "").strip()
    if not is_cut_off and (response["transcript"] is not None or response["outcome"] is not None):
        return None
    if is_cut_off:
        return Verdict(
            Status.FAIL, 0.0, "it reached its token limit before any text; raise max_tokens"
        )
    if response["output"] is None:
        return Verdict(
            Status.FAIL, 0.0, f"it gave no text (finish_reason {response['finish_reason']})"
        )
    return None


def grade_all(
    checks: Mapping[str, Check], items: Sequence[GradingItem], oracle: Oracle | None
) -> list[tuple[Verdict, dict[str, Verdict]]]:
    """Each trial's verdict, and that of each check that applies to it."""
    applied = [(item, with_carried(checks, item.carried)) for item in items]

    def consult(asker: Asker) -> list[dict[str, Verdict | None]]:
        return [
            {
                n: c.grade(item.trial, item.instead, asker(n, item.case_id))
                for n, c in own.items()
                if c.models
            }
            for item, own in applied
        ]

    consulted = oracle.settle(consult) if oracle else [{}] * len(items)
    graded = []
    for (item, own), known in zip(applied, consulted, strict=True):
        each = (
            (n, known[n] if n in known else c.grade(item.trial, item.instead))
            for n, c in own.items()
        )
        verdicts = {name: verdict for name, verdict in each if verdict}
        if overrun := OVERRUNS.get(item.trial.finish_reason or ""):
            verdicts[LIMITS] = Verdict(Status.FAIL, 0.0, f"it ran out of {overrun}")
        graded.append((_overall(own, verdicts, item.instead), verdicts))
    return graded


def _overall(
    checks: Mapping[str, Check], verdicts: dict[str, Verdict], instead: Verdict | None
) -> Verdict:
    if not verdicts:
        errored = instead is not None and instead.status == Status.ERROR
        return Verdict(Status.ERROR if errored else Status.SKIPPED, 0.0)
    statuses = {verdict.status for verdict in verdicts.values()}
    status = next(status for status in WORST_FIRST if status in statuses)
    weighed = [
        (checks[name].weight, v.score or 0) for name, v in verdicts.items() if name != LIMITS
    ]
    weight, earned = sum(w for w, _ in weighed), sum(w * score for w, score in weighed)
    return Verdict(status, earned / weight if weight else float(status == Status.PASS))
