"""Metrics that hold an answer against a label: its class, or its fields."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import model_validator

from regua.calls.questions import Ask, unfenced
from regua.common.settings import Text, at_key, reported_at
from regua.common.spelling import fold_typography
from regua.common.templates import TRIAL_NAMES, Template
from regua.common.values import as_text, from_unambiguous_json, is_blank, read_structure
from regua.kinds.checks.base import CheckError, Trial, UnusableAnswerError, shown
from regua.kinds.checks.text import Equals, compiled
from regua.kinds.metrics.base import Form, Metric, Reading

MAX_CLASS_CHARS, MAX_FIELDS = 200, 200
_MAIN = ("accuracy", "macro_f1")
_CLASS_NUMBERS = re.compile(r"accuracy|macro_f1|(recall|precision)\..+", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,29})(\.\d{1,30})?")


class Labelled(Metric):
    value: Text = "{{ expected }}"
    """A template for the right answer."""
    extract: Text | None = None
    """A regular expression whose first group, or whole match, is the answer. With no match, the
    answer is wrong."""
    last: bool | None = None
    """Whether `extract` takes its last match, and not its first."""
    ignore_case: bool = False
    """Compares by Unicode case folding."""

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(self._label.reads)

    def _answer(self, trial: Trial) -> str | None:
        try:
            return self._reader.text(trial)
        except UnusableAnswerError:
            return None

    @cached_property
    def _reader(self) -> Equals:
        """So that a metric reads an answer just as a check with the same keys does."""
        keys = {name: getattr(self, name) for name in ("extract", "last", "ignore_case")}
        return Equals.model_validate({"type": "equals", "value": "-"} | keys)

    @cached_property
    def _label(self) -> Template:
        return Template(self.value, TRIAL_NAMES, typed=True)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("value"):
            _ = self._label
        if self.last is not None and self.extract is None:
            raise at_key("last", "it chooses among the matches of extract, so set that too")
        with reported_at("extract"):
            compiled(self.extract or "", False)
        return self


class Classification(Labelled):
    type: Literal["classification"]
    """Accuracy, macro-F1, each class's recall and precision, and the confusion matrix."""

    @property
    def form(self) -> Form:
        return Form(
            self.better, (0, 1), has_classes=True, ignore_case=self.ignore_case, parts=_MAIN
        )

    def numbers_problem(self, part: str) -> str | None:
        known = "accuracy, macro_f1, recall.CLASS and precision.CLASS"
        return None if _CLASS_NUMBERS.fullmatch(part) else f"its numbers are {known}"

    def read(self, trial: Trial, ask: Ask) -> list[Reading]:
        label = self._label.render(trial.strict_values())
        if isinstance(listed := read_structure(label), list):  # As the equals check reads it.
            label = listed[0] if len(listed) == 1 else listed
        if isinstance(label, list | dict) or not 0 < len(as_text(label).strip()) <= MAX_CLASS_CHARS:
            raise CheckError(f"its label is not one class of up to {MAX_CLASS_CHARS} characters")
        expected, answer = self._spelled(as_text(label)), self._spelled(self._answer(trial) or "")
        is_right = self._reader.cased(expected) == self._reader.cased(answer)
        predicted = answer if 0 < len(answer) <= MAX_CLASS_CHARS else None
        return [Reading(float(is_right), expected=expected, predicted=predicted)]

    def _spelled(self, text: str) -> str:
        return self._reader.composed(fold_typography(text)).strip()


class FieldsMetric(Labelled):
    type: Literal["fields"]
    """The share of a label's fields that a JSON answer has right, in all and for each field."""

    @property
    def form(self) -> Form:
        return Form(self.better, (0, 1))

    def numbers_problem(self, part: str) -> str | None:
        return None

    def read(self, trial: Trial, ask: Ask) -> list[Reading]:
        label = read_structure(self._label.render(trial.strict_values()))
        if not isinstance(label, dict) or not 0 < len(wanted := dict(_leaves(label))) <= MAX_FIELDS:
            raise CheckError(f"its label is not a JSON object of 1 to {MAX_FIELDS} fields")
        try:
            answer = from_unambiguous_json(unfenced(self._answer(trial) or ""))
        except (ValueError, RecursionError):
            answer = None
        readings = [self._field(path, value, answer) for path, value in wanted.items()]
        share = sum(reading.value or 0 for reading in readings) / len(readings)
        return [Reading(share), *readings]

    def _field(self, path: tuple[str, ...], wanted: Any, answer: Any) -> Reading:
        name = ".".join(path)
        if not isinstance(answer, dict):
            return Reading(0.0, name, "the answer is not a JSON object")
        for step in path:
            if not (isinstance(answer, dict) or is_blank(answer)):
                return Reading(0.0, name, f"it has {shown(as_text(answer))} in place of an object")
            answer = answer.get(step) if isinstance(answer, dict) else None
        if self._is_same(wanted, answer):
            return Reading(1.0, name)
        return Reading(
            0.0, name, f"expected {shown(as_text(wanted))}, got {shown(as_text(answer))}"
        )

    def _is_same(self, wanted: Any, got: Any) -> bool:
        if isinstance(wanted, list) and isinstance(got, list):
            return len(wanted) == len(got) and all(map(self._is_same, wanted, got))
        if isinstance(wanted, dict) and isinstance(got, dict):
            return all(self._is_same(wanted.get(key), got.get(key)) for key in wanted | got)
        if is_blank(wanted) or is_blank(got):
            return is_blank(wanted) and is_blank(got)
        texts = [as_text(value).strip() for value in (wanted, got)]
        # Two texts stay texts, and the postal code "01" is not the number 1.
        has_number = any(isinstance(value, int | float) for value in (wanted, got))
        if has_number and all(map(_NUMBER.fullmatch, texts)):
            return Decimal(texts[0]) == Decimal(texts[1])
        return self._reader.comparable(texts[0]) == self._reader.comparable(texts[1])


def _leaves(value: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from (((str(key), *path), leaf) for path, leaf in _leaves(item))
        else:
            yield (str(key),), item
