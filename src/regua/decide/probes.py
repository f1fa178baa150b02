"""The answers that a proof tries on the checks: right ones, wrong ones and trivial ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from regua.checks.base import Check, Trial
from regua.errors import InputError
from regua.scores.trials import Item
from regua.suite.model import Suite
from regua.templates import MissingDataError
from regua.usercode import describe
from regua.values import user_words
from regua.versions.published import StoredCases, expected_of

CASES_MUTATED = 20


@dataclass(frozen=True)
class Probe:
    case_id: str
    family_id: str
    trial: Trial
    """With the reference answer, if the case has one."""
    has_reference: bool

    def item(self, **changes: Any) -> Item:
        return Item(self.case_id, replace(self.trial, **changes))


def read_probes(suite: Suite, cases: StoredCases) -> list[Probe]:
    probes = []
    columns = ("input", "context", "metadata", "expected", "expected_is_json", "family_id")
    for row in cases.rows(*columns):
        case = cases.case(row)
        trial = Trial(case.input, case.context, case.metadata, expected_of(row), None)
        try:
            output = suite.reference_template.render(trial.strict_values()) or None
        except MissingDataError:
            output = None
        except Exception as error:
            raise InputError(f"reference failed on {row['case_id']}: {describe(error)}") from None
        trial = replace(trial, output=output)
        probes.append(Probe(row["case_id"], row["family_id"], trial, output is not None))
    return probes


def commonest_answer(probes: list[Probe]) -> tuple[str | None, int]:
    answers = Counter(probe.trial.output for probe in probes if probe.trial.output)
    return answers.most_common(1)[0] if answers else (None, 0)


def trivial_answers(probes: list[Probe]) -> dict[str, list[Item]]:
    """By the name of a candidate that takes no thought."""
    trivial = {
        "empty": [probe.item(output="") for probe in probes],
        "echo": [probe.item(output=user_words(probe.trial.input)) for probe in probes],
    }
    if commonest := commonest_answer(probes)[0]:
        trivial["commonest label"] = [probe.item(output=commonest) for probe in probes]
    return trivial


def examples(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[Item]]]:
    """Each of its `fails_on`, with what that leaves out taken from some cases."""
    for number, example in enumerate(check.fails_on, start=1):
        given = {name: getattr(example, name) for name in example.model_fields_set}
        yield f"fails_on {number}", _applicable(check, (probe.item(**given) for probe in probes))


def mutations(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[Item]]]:
    right = [(probe, probe.trial.output) for probe in probes if probe.trial.output]
    answers = list(dict.fromkeys(output for _, output in right))[:2]
    yield "empty", _applicable(check, (probe.item(output="") for probe in probes))
    cut = (probe.item(output=output[: len(output) // 2]) for probe, output in right)
    yield "truncated", _applicable(check, cut)
    swapped = (p.item(output=other) for p, output in right for other in answers if other != output)
    yield "another case's answer", _applicable(check, swapped)


def _applicable(check: Check, items: Iterator[Item]) -> list[Item]:
    return list(
        islice((item for item in items if not check.is_left_out(item.trial)), CASES_MUTATED)
    )
