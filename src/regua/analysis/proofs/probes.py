"""The answers that a proof tries on the checks: right ones, wrong ones and trivial ones."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from regua.analysis.proofs.solutions import played, solution_of, without_acting
from regua.common.errors import InputError, describe
from regua.common.templates import MissingDataError
from regua.common.values import user_words
from regua.evaluation.scores.trials import GradingItem
from regua.ingest.versions.published import StoredCases, expected_of
from regua.kinds.checks.base import Check, Trial
from regua.suite.model import Suite

CASES_MUTATED = 20
_AT_NO_COST: dict[str, Any] = {"finish_reason": "stop", "latency_ms": 0.0, "cost_usd": 0.0}


@dataclass(frozen=True)
class Probe:
    case_id: str
    family_id: str
    trial: Trial
    """With the reference answer, if the case has one."""
    has_reference: bool
    idle: Trial | None = None
    """In an environment: as an agent would leave it that said all and changed nothing."""
    per_case: Mapping[str, Check] = field(default_factory=dict)

    @property
    def needs_action(self) -> bool:
        return (
            self.has_reference and self.idle is not None and self.idle.outcome != self.trial.outcome
        )

    def idle_item(self, **changes: Any) -> GradingItem:
        return GradingItem(
            self.case_id, replace(self.idle or self.trial, **changes), None, self.per_case
        )

    def item(self, **changes: Any) -> GradingItem:
        return GradingItem(self.case_id, replace(self.trial, **changes), None, self.per_case)


def read_probes(suite: Suite, cases: StoredCases) -> list[Probe]:
    probes = []
    columns = (
        "input",
        "context",
        "metadata",
        "expected",
        "expected_is_json",
        "family_id",
        "checks",
        "attachments",
    )
    for row in cases.rows(*columns):
        case = cases.case(row)
        trial = Trial(
            case.input, case.context, case.metadata, expected_of(row), None, **_AT_NO_COST
        )
        try:
            output = suite.reference_template.render(trial.strict_values()) or None
        except MissingDataError:
            output = None
        except Exception as error:
            raise InputError(f"reference failed on {row['case_id']}: {describe(error)}") from None
        trial = replace(trial, output=output, attachments=case.attachments)
        case_id, has_reference, idle = row["case_id"], output is not None, None
        if suite.environment:
            calls = solution_of(suite.environment, case_id, trial)
            idle, has_reference = (
                without_acting(suite, case_id, trial, calls or []),
                calls is not None,
            )
            trial = played(suite, case_id, trial, calls or [])
        probes.append(
            Probe(case_id, row["family_id"], trial, has_reference, idle, suite.own_checks(row))
        )
    return probes


def commonest_answer(probes: list[Probe]) -> tuple[str | None, int]:
    answers = Counter(probe.trial.output for probe in probes if probe.trial.output)
    return answers.most_common(1)[0] if answers else (None, 0)


def trivial_answers(probes: list[Probe]) -> dict[str, list[GradingItem]]:
    """By the name of a candidate that takes no thought."""
    if probes[0].idle:
        return {
            "does nothing": [_silent(probe) for probe in probes],
            "only claims success": [probe.idle_item() for probe in probes],
        }
    trivial = {
        "empty": [probe.item(output="") for probe in probes],
        "echo": [probe.item(output=user_words(probe.trial.input)) for probe in probes],
    }
    if commonest := commonest_answer(probes)[0]:
        trivial["commonest label"] = [probe.item(output=commonest) for probe in probes]
    return trivial


def examples(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[GradingItem]]]:
    """Each of its `fails_on`, with what that leaves out taken from some cases."""
    for number, example in enumerate(check.fails_on, start=1):
        given = {name: getattr(example, name) for name in example.model_fields_set}
        yield f"fails_on {number}", _applicable(check, (probe.item(**given) for probe in probes))


def mutations(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[GradingItem]]]:
    right = [(probe, probe.trial.output) for probe in probes if probe.trial.output]
    answers = list(dict.fromkeys(output for _, output in right))[:2]
    if acting := [probe for probe in probes if probe.needs_action]:
        yield "doing nothing", _applicable(check, map(_silent, acting))
        deeds = (
            {"outcome": other.trial.outcome, "transcript": other.trial.transcript}
            for other in acting[:2]
        )
        yield (
            "another task's actions",
            _applicable(
                check,
                (
                    p.item(**deed)
                    for deed in deeds
                    for p in probes
                    if deed["outcome"] != p.trial.outcome
                ),
            ),
        )
    yield "empty", _applicable(check, (probe.item(output="") for probe in probes))
    cut = (probe.item(output=output[: len(output) // 2]) for probe, output in right)
    yield "truncated", _applicable(check, cut)
    swapped = (p.item(output=other) for p, output in right for other in answers if other != output)
    yield "another case's answer", _applicable(check, swapped)


def _silent(probe: Probe) -> GradingItem:
    assert probe.idle
    return probe.idle_item(output="", transcript=probe.idle.transcript[:1])


def _applicable(check: Check, items: Iterator[GradingItem]) -> list[GradingItem]:
    alone = (replace(item, per_case={}) for item in items if not check.is_left_out(item.trial))
    return list(islice(alone, CASES_MUTATED))
