"""The answers that a proof tries on the checks: right ones, wrong ones and trivial ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from regua.checks.base import Check, Trial
from regua.errors import InputError
from regua.suite.model import Suite
from regua.templates import MissingDataError
from regua.usercode import describe
from regua.values import as_text, is_chat, message_text
from regua.versions.published import StoredCases, expected_of

CASES_MUTATED = 20


@dataclass(frozen=True)
class Probe:
    case_id: str
    family_id: str
    trial: Trial
    """With the reference answer, if the case has one."""
    has_reference: bool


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


def trivial_answers(probes: list[Probe]) -> dict[str, list[Trial]]:
    """By the name of a candidate that takes no thought."""

    def saying(output: str, probe: Probe) -> Trial:
        return replace(probe.trial, output=output)

    def words(input: object) -> str:
        return (
            message_text(input[-1])
            if is_chat(input) and isinstance(input, list)
            else as_text(input)
        )

    trivial = {
        "empty": [saying("", probe) for probe in probes],
        "echo": [saying(words(probe.trial.input), probe) for probe in probes],
    }
    if commonest := commonest_answer(probes)[0]:
        trivial["commonest label"] = [saying(commonest, probe) for probe in probes]
    return trivial


def examples(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[Trial]]]:
    """Each of its `fails_on`, with what that leaves out taken from some cases."""
    for number, example in enumerate(check.fails_on, start=1):
        given = {name: getattr(example, name) for name in example.model_fields_set}
        trials = (replace(probe.trial, **given) for probe in probes)
        yield f"fails_on {number}", _applicable(check, trials)


def mutations(check: Check, probes: list[Probe]) -> Iterator[tuple[str, list[Trial]]]:
    right = [probe.trial for probe in probes if probe.trial.output]
    answers = list(dict.fromkeys(trial.output for trial in right))[:2]
    yield "empty", _applicable(check, (replace(probe.trial, output="") for probe in probes))
    cut = (replace(t, output=(t.output or "")[: len(t.output or "") // 2]) for t in right)
    yield "truncated", _applicable(check, cut)
    swapped = (replace(t, output=other) for t in right for other in answers if other != t.output)
    yield "another case's answer", _applicable(check, swapped)


def _applicable(check: Check, trials: Iterator[Trial]) -> list[Trial]:
    found: list[Trial] = []
    for trial in trials:
        if not check.is_left_out(trial) and trial not in found:
            found.append(trial)
        if len(found) == CASES_MUTATED:
            break
    return found
