"""Checks on the answer's text."""

import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Annotated, Literal

import regex
from pydantic import Field, field_validator
from rapidfuzz.distance import Levenshtein

from regua.checks.base import Check, CheckError, Finding, Trial, UnusableAnswerError, shown
from regua.settings import OneOrMore, Text
from regua.templates import TRIAL_NAMES, MissingDataError, Template

REGEX_SECONDS = 2


@lru_cache(maxsize=256)
def _compiled(pattern: str, ignore_case: bool) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None


def _picked(match: regex.Match[str]) -> str:
    return next((group for group in match.groups() if group is not None), match[0])


class CaseCheck(Check):
    ignore_case: bool = False
    normalize: bool = True

    def comparable(self, text: str) -> str:
        return self.composed(text.casefold() if self.ignore_case else text)

    def composed(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self.normalize else text


class TextCheck(CaseCheck):
    extract: Text | None = None

    def text(self, trial: Trial) -> str:
        """The output, or the part of it that `extract` picks."""
        if trial.output is None:
            raise MissingDataError("this answer has no output")
        text = self.composed(trial.output)
        if self.extract is None:
            return text
        if not (match := self.search(self.extract, text)):
            raise UnusableAnswerError(f"nothing in {shown(text)} matches extract")
        return _picked(match)

    def search(self, pattern: str, text: str) -> regex.Match[str] | None:
        return next(self._matches(pattern, text), None)

    def find_all(self, pattern: str, text: str) -> list[str]:
        return [found for match in self._matches(pattern, text) if (found := _picked(match))]

    def _matches(self, pattern: str, text: str) -> Iterator[regex.Match[str]]:
        compiled = _compiled(self.composed(pattern), self.ignore_case)
        try:
            yield from compiled.finditer(text, timeout=REGEX_SECONDS)
        except TimeoutError:
            raise CheckError(f"the regular expression ran for over {REGEX_SECONDS} s") from None

    @field_validator("extract")
    @classmethod
    def _is_a_pattern(cls, extract: str | None) -> str | None:
        _compiled(extract or "", False)
        return extract


class _ValuesCheck(TextCheck):
    value: Annotated[list[Text], OneOrMore, Field(min_length=1)]

    @property
    def reads(self) -> frozenset[str]:
        return self._template.reads

    def wanted(self, trial: Trial) -> list[str]:
        values: list[str] = self._template.render(trial.strict_values())
        return values

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES)


class Equals(_ValuesCheck):
    """The text is the value, or one of them, apart from surrounding whitespace."""

    type: Literal["equals"]
    trim: bool = True
    max_edits: int = Field(0, ge=0)

    def examine(self, trial: Trial) -> Finding:
        wanted, text = self.wanted(trial), self._trimmed(self.text(trial))
        if any(
            self._is_near(self.comparable(text), self.comparable(self._trimmed(v))) for v in wanted
        ):
            return Finding(True, f"it is {shown(text)}")
        return Finding(False, f"expected {' or '.join(map(shown, wanted))}, got {shown(text)}")

    def _trimmed(self, text: str) -> str:
        return text.strip() if self.trim else text

    def _is_near(self, text: str, value: str) -> bool:
        if not self.max_edits:
            return text == value
        return Levenshtein.distance(text, value, score_cutoff=self.max_edits) <= self.max_edits


class Contains(_ValuesCheck):
    type: Literal["contains"]
    match: Literal["all", "any"] | None = None
    """By default all of the values must be there; with `not`, none of them may be."""

    def examine(self, trial: Trial) -> Finding:
        wanted, text = self.wanted(trial), self.comparable(self.text(trial))
        if not all(wanted):
            raise CheckError("the value is empty, and every text contains that")
        found = [value for value in wanted if self.comparable(value) in text]
        absent = [value for value in wanted if value not in found]
        needs_all = self.match == "all" or (self.match is None and not self.negated)
        if not absent if needs_all else found:
            return Finding(True, f"it contains {', '.join(map(shown, found))}")
        return Finding(False, f"it lacks {', '.join(map(shown, absent))}", len(found) / len(wanted))


class Regex(TextCheck):
    """The pattern is found somewhere in the text. A value put into it is matched literally."""

    type: Literal["regex"]
    value: Text = Field(min_length=1)

    @property
    def reads(self) -> frozenset[str]:
        if not self._template.reads:
            _compiled(self._template.render({}), False)
        return self._template.reads

    def examine(self, trial: Trial) -> Finding:
        pattern, text = self._template.render(trial.strict_values()), self.text(trial)
        if match := self.search(pattern, text):
            return Finding(True, f"{shown(match[0])} matches")
        return Finding(False, f"nothing in {shown(text)} matches")

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES, escape=regex.escape)
