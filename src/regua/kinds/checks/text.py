"""Checks on the answer's text."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import Field, field_validator, model_validator
from rapidfuzz.distance import Levenshtein

from regua.calls.questions import Ask, never_asked
from regua.common.replies import answer_text, replies_in
from regua.common.settings import OneOrMore, Text, at_key
from regua.common.spelling import (
    LOOK_ALIKE,
    Respelled,
    fold_typography,
    is_only_typography,
    plain_character,
)
from regua.common.templates import TRIAL_NAMES, MissingDataError, Template, printed
from regua.common.values import as_structure, as_text, message_text, read_structure
from regua.kinds.checks.base import (
    Check,
    CheckError,
    Finding,
    Status,
    Trial,
    UnusableAnswerError,
    Verdict,
    shown,
)

REGEX_SECONDS = 2
SEVERAL_MATCHES = "extract has matches that differ, and the first was graded"
# A character by its number or name, a class of punctuation or spaces, or all of ASCII.
_BY_CODE = regex.compile(
    r"(?<!\\)(?:\\\\)*\\(?:[xuUN]|[pP]\{(?i:\^?(?:[PZC][a-z]?\}|ascii|dash|quot|default)))"
    r"|\[:\^?(?:ascii|print):\]|[ !]-~"
)


@lru_cache(maxsize=256)
def compiled(pattern: str, ignore_case: bool) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None


@lru_cache(maxsize=256)
def _names_typography(pattern: str) -> bool:
    return is_only_typography(pattern) or any(p.search(pattern) for p in (LOOK_ALIKE, _BY_CODE))


def _picked(match: regex.Match[str]) -> tuple[int, int]:
    groups = (match.span(n + 1) for n, group in enumerate(match.groups()) if group is not None)
    return next(groups, match.span())


def _alternatives(value: Any) -> list[str] | None:
    """The items, if it is a flat list. A sheet and metadata can hold one only as text."""
    items, kinds = (
        read_structure(value),
        str if isinstance(value, str) else str | int | float | None,
    )
    if isinstance(items, list) and all(isinstance(item, kinds) for item in items):
        return [as_text(item) for item in items if item is not None]
    return None


class CaseCheck(Check):
    ignore_case: bool = False
    """Compares by Unicode case folding."""
    normalize: bool | Literal["nfc"] = True
    """`true` folds typography and accents, `nfc` folds only accents, and `false` compares code
    points."""

    def comparable(self, text: str, value: str | None = None) -> str:
        """The text as it is compared with this value."""
        is_literal = self.normalize is not True or (value and is_only_typography(value))
        return self.cased(text if is_literal else fold_typography(text.replace("\r\n", "\n")))

    def cased(self, text: str) -> str:
        return self.composed(text.casefold() if self.ignore_case else text)

    def composed(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self.normalize else text


class TextCheck(CaseCheck):
    """A check on the answer's text, or on the part of it that `extract` finds."""

    extract: Text | None = None
    """A regular expression whose first group, or whole match, is the text to check. No match is a
    fail."""
    last: bool | None = None
    """Whether `extract` takes its last match. If this is unset it takes the first, and a run warns
    of answers whose matches differ."""
    replies: Literal["last", "every", "any"] = "last"
    """Of a conversation that the suite's `user` holds: whether the last reply, `every` reply or
    `any` reply must pass."""

    def _decide(self, trial: Trial, ask: Ask) -> Verdict:
        decide = super()._decide
        if self.replies == "last" or len(said := replies_in(trial.input, trial.transcript)) < 2:
            return decide(trial, ask)
        silence = Verdict(Status.FAIL, 0.0, "it gave no text")
        verdicts = [decide(replace(trial, output=text), ask) if text else silence for text in said]
        order = [Status.FAIL, Status.ERROR, Status.SKIPPED, Status.PASS]
        deciding = min if self.replies == "every" else max
        found = deciding(verdicts, key=lambda verdict: order.index(verdict.status))
        number = verdicts.index(found) + 1
        return replace(
            found, reason=found.reason and f"reply {number} of {len(said)}: {found.reason}"
        )

    def text(self, trial: Trial) -> str:
        """The output, or the part of it that `extract` picks, with its typography as it was."""
        if trial.output is None:
            raise MissingDataError("this answer has no output")
        text = self.composed(trial.output)
        if self.extract is None:
            return text
        if not (found := [*islice(self.find_all(self.extract, text), None if self.last else 1)]):
            raise UnusableAnswerError(f"nothing in {shown(text)} matches extract")
        # After its real match, a pattern such as (.*) matches nothing at the end.
        return next(filter(None, reversed(found)), "")

    def failing_steps(self, trial: Trial) -> list[int]:
        """Where it reads every reply, those that fail."""
        said = set(replies_in(trial.input, trial.transcript)) if self.replies == "every" else set()
        decide = super()._decide
        wrong = {
            t
            for t in said
            if not t or decide(replace(trial, output=t), never_asked).status == Status.FAIL
        }
        messages = enumerate(trial.transcript)
        replies = (
            (n, m) for n, m in messages if m["role"] == "assistant" and not m.get("tool_calls")
        )
        return [step for step, message in replies if answer_text(message_text(message)) in wrong]

    def stated_answer(self, trial: Trial) -> str | None:
        try:
            return self.text(trial).strip()
        except (UnusableAnswerError, CheckError):
            return None

    def caveat(self, trial: Trial) -> str | None:
        if self.extract is None or self.last is not None or trial.output is None:
            return None
        try:
            found = set(self.find_all(self.extract, self.composed(trial.output)))
        except CheckError:
            return None
        differ = len({self.comparable(each).strip() for each in found} - {""}) > 1
        return SEVERAL_MATCHES if differ else None

    def find_all(self, pattern: str, text: str) -> Iterator[str]:
        """Each match's first group, or all of it."""
        return (picked for _, picked in self.matches(pattern, text))

    def matches(self, pattern: str, text: str) -> Iterator[tuple[str, str]]:
        """Each match, and its first group or all of it again, as the text has them."""
        pattern = self.composed(pattern)
        is_literal = self.normalize is not True or text.isascii() or _names_typography(pattern)
        # Folded, a curly quote inside "([^"]*)" would end the match.
        if not is_literal and ('"' in pattern or "[^" in pattern):
            is_literal = any(self._search(pattern, text))
        plain = None if is_literal else Respelled(text, LOOK_ALIKE, plain_character)

        def written(span: tuple[int, int]) -> str:
            return text[slice(*(plain.original_span(*span) if plain else span))]

        for match in self._search(pattern, plain.text if plain else text):
            yield written(match.span()), written(_picked(match))

    def _search(self, pattern: str, text: str) -> Iterator[regex.Match[str]]:
        try:
            yield from compiled(pattern, self.ignore_case).finditer(text, timeout=REGEX_SECONDS)
        except TimeoutError:
            raise CheckError(f"the regular expression ran for over {REGEX_SECONDS} s") from None

    @model_validator(mode="after")
    def _has_matches_to_choose_from(self) -> Self:
        if self.last is not None and self.extract is None:
            raise at_key("last", "it chooses among the matches of extract, so set that too")
        return self

    @field_validator("extract")
    @classmethod
    def _is_a_pattern(cls, extract: str | None) -> str | None:
        compiled(extract or "", False)
        return extract


class _ValuesCheck(TextCheck):
    value: Annotated[list[Text], OneOrMore, Field(min_length=1)]
    """A template, or a list of them."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset[str]().union(*(template.reads for template in self._templates))

    def wanted(self, trial: Trial) -> tuple[list[str], list[str]]:
        """The values, where a case's list gives its items; and each such list as JSON."""
        values, lists, given = [], [], trial.strict_values()
        for source, template in zip(self.value, self._templates, strict=True):
            value = template.render(given)
            items = _alternatives(value) if template.reads and "tojson" not in source else None
            values += [printed(value)] if items is None else items
            lists += [] if items is None else [printed(value)]
        return values, lists

    @cached_property
    def _templates(self) -> list[Template]:
        return [Template(value, TRIAL_NAMES, typed=True) for value in self.value]


class Equals(_ValuesCheck):
    """The text is the value, or one of them, apart from surrounding whitespace."""

    type: Literal["equals"]
    """Passes if the answer is the value, or one of the values."""
    trim: bool = True
    """Whether whitespace around the answer is ignored."""
    max_edits: int = Field(0, ge=0)
    """The Levenshtein distance that still passes."""

    def examine(self, trial: Trial) -> Finding:
        (wanted, lists), text = self.wanted(trial), self._trimmed(self.text(trial))
        if any(self._is_near(text, value) for value in (*wanted, *lists)) or any(
            as_structure(text) == read_structure(whole) for whole in lists
        ):
            return Finding(True, f"it is {shown(text)}")
        expected = " or ".join(map(shown, wanted or lists))
        return Finding(False, f"expected {expected}, got {shown(text)}")

    def _trimmed(self, text: str) -> str:
        return text.strip() if self.trim else text

    def _is_near(self, text: str, value: str) -> bool:
        text, value = (self._trimmed(self.comparable(each, value)) for each in (text, value))
        if not self.max_edits:
            return text == value
        return Levenshtein.distance(text, value, score_cutoff=self.max_edits) <= self.max_edits


class Contains(_ValuesCheck):
    type: Literal["contains"]
    """Passes if the answer holds the values."""
    match: Literal["all", "any"] | None = None
    """Whether `all` of the values must be there, or `any`. By default all must be, and with `not`
    none may be."""

    def examine(self, trial: Trial) -> Finding:
        (wanted, _), text = self.wanted(trial), self.text(trial)
        if not wanted and self.negated:
            return Finding(False, "nothing is listed")
        if not wanted:
            raise MissingDataError("this case's list of values is empty")
        if not all(wanted):
            raise CheckError("the value is empty, and every text contains that")
        found = [v for v in wanted if self.comparable(v, v) in self.comparable(text, v)]
        absent = [value for value in wanted if value not in found]
        needs_all = self.match == "all" or (self.match is None and not self.negated)
        if not absent if needs_all else found:
            return Finding(True, f"it contains {', '.join(map(shown, found))}")
        return Finding(False, f"it lacks {', '.join(map(shown, absent))}", len(found) / len(wanted))


class Regex(TextCheck):
    """The pattern is found somewhere in the text. A value put into it is matched literally."""

    type: Literal["regex"]
    """Passes if the pattern is found anywhere in the answer."""
    value: Text = Field(min_length=1)
    """The pattern. Text that a `{{ }}` puts into it is matched literally."""

    @property
    def reads(self) -> frozenset[str]:
        if not self._template.reads:
            compiled(self._template.render({}), False)
        return self._template.reads

    def examine(self, trial: Trial) -> Finding:
        values, text = trial.strict_values(), self.text(trial)
        pattern = self._folding_template.render(values)
        if self.normalize is not True or _names_typography(pattern):
            pattern = self._template.render(values)
        for whole, _ in self.matches(pattern, text):
            return Finding(True, f"{shown(whole)} matches")
        return Finding(False, f"nothing in {shown(text)} matches")

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES, escape=_escaped)

    @cached_property
    def _folding_template(self) -> Template:
        return Template(self.value, TRIAL_NAMES, escape=_folded_and_escaped)


def _escaped(value: str, change: Callable[[str], str] = str) -> str:
    """A list matches as any of its items, or as JSON."""
    each = [regex.escape(change(one)) for one in (value, *filter(None, _alternatives(value) or ()))]
    return each[0] if len(each) == 1 else f"(?:{'|'.join(each)})"


def _folded_and_escaped(value: str) -> str:
    return _escaped(value, lambda one: one if is_only_typography(one) else fold_typography(one))
