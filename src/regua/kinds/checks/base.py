"""What every kind of check shares: `when`, `not`, and the four outcomes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from regua.calls.base import Endpoint
from regua.calls.questions import Ask, NoReplyError, never_asked
from regua.common.errors import describe
from regua.common.replies import read_reply
from regua.common.secrets import REFERENCE
from regua.common.settings import OneOrMore, Settings, Text, reported_at, scalar_as_text
from regua.common.templates import CASE_NAMES, TRIAL_NAMES, Expression, Missing, MissingDataError
from regua.common.values import digest

_NOT_OF_VERDICTS = {"critical", "fails_on", "labels", "weight", "failure_mode", "optional"}
_NOT_OF_VERDICTS |= {"judge", "embedding", "checks"}  # These count by their own hashes.
_OF_THE_CASE = CASE_NAMES | {"expected"}
_MISSING = {name: Missing(name) for name in TRIAL_NAMES}


class Status(StrEnum):
    """How a check, or a whole trial, came out."""

    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Trial:
    """What a check sees. A value that the case or the answer lacks is None."""

    input: Any
    context: Any
    metadata: dict[str, str | None]
    expected: Any
    output: str | None
    transcript: Any = None
    outcome: Any = None
    finish_reason: str | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    reasoning: str | None = None
    refusal: str | None = None
    attachments: Sequence[str] = ()
    """References to the case's. A judge is sent their data."""
    is_unlabelled: bool = False
    """Of a production row, which can have no label."""

    def given(self) -> dict[str, Any]:
        """For users' code. If that reads a label where there can be none, it gets an error: with
        None, it would fail every answer and say nothing."""
        names = [field.name for field in fields(self) if field.name != "is_unlabelled"]
        return {n: getattr(self, n) for n in names if n != "expected" or not self.is_unlabelled}

    def as_read(self) -> Self:
        """For a trial whose output is still a reply as it came, perhaps with reasoning in it."""
        read = read_reply(self.output)
        return replace(self, output=read.text, reasoning=read.reasoning, refusal=read.refusal)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TRIAL_NAMES}

    def strict_values(self) -> dict[str, Any]:
        """For templates: using a value that is lacking skips the check."""
        values = {n: _MISSING[n] if (v := getattr(self, n)) is None else v for n in TRIAL_NAMES}
        values["metadata"] = {
            name: Missing(f"metadata.{name}") if value is None else value
            for name, value in self.metadata.items()
        }
        return values


@dataclass(frozen=True, slots=True)
class Verdict:
    """One check's result on one trial."""

    status: Status
    score: float | None = None
    reason: str | None = None
    why_it_passed: str | None = field(default=None, compare=False)
    """Runs do not store this. A calibration shows it where people failed the answer."""

    @property
    def explanation(self) -> str | None:
        return self.why_it_passed or self.reason


@dataclass(frozen=True, slots=True)
class Finding:
    """Whether a check's statement holds, before `not` is applied."""

    holds: bool
    reason: str | None
    """Written so that it explains a failure with `not` as well as without."""
    score: float | None = None


class CheckError(Exception):
    """The check could not decide."""


class UnusableAnswerError(Exception):
    """The answer fails whether or not the check is negated."""


class Example(Settings):
    """A trial written by hand. Text alone is its output."""

    output: Text | None = None
    """The answer."""
    input: Any = None
    """The case's input."""
    context: Any = None
    """The case's context."""
    metadata: dict[Text, Text | None] = {}
    """The case's metadata."""
    expected: Annotated[Any, BeforeValidator(scalar_as_text)] = None
    """The case's label."""
    transcript: Any = None
    """The messages and tool calls."""
    outcome: Any = None
    """The state that the agent left behind."""
    finish_reason: str | None = None
    """Why the model stopped."""
    latency_ms: float | None = None
    """How long the answer took."""
    cost_usd: float | None = None
    """What the answer cost."""
    reasoning: Text | None = None
    """What the model thought before it answered."""
    refusal: Text | None = None
    """A refusal that the provider marked as one."""


def _as_example(example: Any) -> Any:
    return example if isinstance(example, dict) else {"output": example}


class LabelFields(Settings):
    input: Text = "input"
    """The input."""
    output: Text = "output"
    """The answer that was judged."""
    label: Text = "label"
    """The verdict: pass or fail, yes or no."""
    attachments: Text | None = None
    """The case's images and PDFs, by which a row is matched to a dev case that has them."""
    labeller: Text | None = "labeller"
    """Who gave the verdict."""
    context: Text | None = "context"
    """The context."""
    expected: Text | None = "expected"
    """The case's label."""
    transcript: Text | None = "transcript"
    """The messages and tool calls."""
    outcome: Text | None = "outcome"
    """The state that the agent left behind."""


class Labels(Settings):
    """A file of people's verdicts. `labellers` are columns that each hold one person's."""

    file: Text
    """A file of answers, each with a person's verdict."""
    sheet: Text | None = None
    """The sheet of a workbook. By default, the one that has the columns."""
    fields: LabelFields = LabelFields()
    """The file's column for each field."""
    labellers: Annotated[list[Text], OneOrMore] = []
    """Columns that each hold one person's verdicts."""


class Check(Settings, ABC):
    """One entry of `checks`. A subclass says how to examine an answer."""

    negated: bool = Field(False, alias="not")
    """Swaps pass and fail. Errors and skips stay as they are."""
    when: Text | None = None
    """An expression. Where it is false, the check does not apply."""
    weight: float = Field(1, ge=0)
    """Its share of a trial's score, and so of `mean_score`."""
    partial: bool = True
    """Whether a near miss earns part of its score. With `false`, the score is 0 or 1."""
    critical: bool = False
    """Whether one failure can fail the gate."""
    failure_mode: Text | None = None
    """The failure mode that it measures, which then has a slice of its own."""
    fails_on: Annotated[list[Annotated[Example, BeforeValidator(_as_example)]], OneOrMore] = []
    """Wrong answers that it must fail in `regua prove`. Each is text, or an example."""
    labels: Labels | None = None
    """People's verdicts, for `regua calibrate`."""

    @abstractmethod
    def examine(self, trial: Trial) -> Finding: ...

    @property
    @abstractmethod
    def reads(self) -> frozenset[str]:
        """The parts of a trial that it uses. Reading this compiles the check."""

    @property
    def needs(self) -> frozenset[str]:
        """All the parts of a trial that it may use, in its `when` too."""
        return self.reads.union(self._when.reads if self._when else ())

    @property
    def models(self) -> list[Endpoint]:
        """The models that it calls."""
        return []

    @property
    def is_judged(self) -> bool:
        """Whether a judge has a say in it, so that it has to be calibrated."""
        return False

    def consult(self, trial: Trial, ask: Ask) -> Finding:
        """`examine`, with a way to ask its models."""
        return self.examine(trial)

    def caveat(self, trial: Trial) -> str | None:
        """What to say before the reason for a verdict, even a pass, that is open to doubt."""
        return None

    def failing_steps(self, trial: Trial) -> list[int]:
        """Of a trial that it failed: the places in the transcript of the messages at fault."""
        return []

    def stated_answer(self, trial: Trial) -> str | None:
        """What it takes the output's answer to be, so that two candidates' can be compared."""
        return trial.output and trial.output.strip()

    def code(self) -> Any:
        """Hashes of the files that decide its verdicts."""
        return None

    def prepare(self) -> None:
        """Raises InputError for whatever would make every verdict an error."""

    def fingerprint(self) -> str:
        return digest(self.verdict_fingerprint(), float(self.weight), self.failure_mode)

    def verdict_fingerprint(self) -> str:
        """Of only what decides whether it passes an answer.

        Settings at their default are left out, so a new one changes no stored fingerprint.
        """
        return digest(
            self._own_settings(), self.code(), [model.identity() for model in self.models]
        )

    def verdict_settings(self) -> dict[str, Any]:
        """By key, so that an edit can be named."""
        return self._own_settings() | {"model": [model.identity() for model in self.models]}

    def _own_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=_NOT_OF_VERDICTS, exclude_defaults=True)

    def applies(self, trial: Trial) -> bool:
        return self._when is None or bool(self._when.evaluate(trial.values()))

    def is_left_out(self, trial: Trial) -> bool:
        """Whether `when` keeps it from grading this trial, by being false or by failing."""
        try:
            return not self.applies(trial)
        except Exception:
            return True

    def grade(
        self, trial: Trial, instead: Verdict | None = None, ask: Ask = never_asked
    ) -> Verdict | None:
        """None if the check does not apply. `instead` is the verdict on a trial with no answer."""
        unanswered = instead and self._when and not self._when.reads <= _OF_THE_CASE
        try:
            if not unanswered and not self.applies(trial):
                return None
        except MissingDataError as error:
            return instead or Verdict(Status.SKIPPED, reason=f"when: {error}")
        except Exception as error:
            return Verdict(Status.ERROR, reason=f"when: {describe(error)}")
        if instead:
            return instead
        verdict = self._decide(trial, ask)
        if verdict.score is not None and (caveat := self.caveat(trial)):
            return replace(verdict, reason="; ".join(filter(None, [caveat, verdict.reason])))
        return verdict

    def _decide(self, trial: Trial, ask: Ask) -> Verdict:
        try:
            return self._verdict(self.consult(trial, ask))
        except UnusableAnswerError as error:
            return Verdict(Status.FAIL, 0.0, str(error))
        except MissingDataError as error:
            return Verdict(Status.SKIPPED, reason=str(error))
        except (CheckError, NoReplyError) as error:
            return Verdict(Status.ERROR, reason=str(error))
        except (Exception, SystemExit) as error:
            return Verdict(Status.ERROR, reason=describe(error))

    def _verdict(self, finding: Finding) -> Verdict:
        score = float(finding.holds) if finding.score is None or not self.partial else finding.score
        if finding.holds != self.negated:
            return Verdict(Status.PASS, 1.0 if self.negated else score, None, finding.reason)
        return Verdict(Status.FAIL, 0.0 if self.negated else score, finding.reason)

    @cached_property
    def _when(self) -> Expression | None:
        return Expression(self.when, TRIAL_NAMES) if self.when else None

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("when"):
            _ = self._when
        with reported_at("value"):
            _ = self.reads
        return self


class CallingCheck(Check):
    """One that calls a model, and so has `consult` where others have `examine`."""

    optional: bool = False
    """Leaves the check out while a variable that its model names is unset. Runs and gates say
    so."""

    def examine(self, trial: Trial) -> Finding:
        return self.consult(trial, never_asked)

    @abstractmethod
    def consult(self, trial: Trial, ask: Ask) -> Finding: ...

    def unset_variable(self) -> str | None:
        names = (n for m in self.models for n in REFERENCE.findall(getattr(m, "model", "")))
        return next((name for name in names if self.optional and not os.environ.get(name)), None)

    @model_validator(mode="after")
    def _is_not_both(self) -> Self:
        if self.optional and self.critical:
            raise ValueError("a critical check cannot be optional")
        return self


def shown(text: str, limit: int = 80) -> str:
    """Text as a reason quotes it."""
    return f'"{text[:limit]}…"' if len(text) > limit else f'"{text}"'
