"""Compares the last number in the answer with a value."""

import re
from fractions import Fraction
from functools import cached_property
from typing import Literal

from pydantic import Field

from regua.checks.base import CheckError, Finding, Trial, UnusableAnswerError, shown
from regua.checks.text import TextCheck
from regua.settings import Text
from regua.templates import TRIAL_NAMES, Template

# A hyphen straight after a word or a number joins (B-52, 10-12); it is not a minus sign.
_NUMBER = re.compile(
    r"(?P<minus>(?<![A-Za-z0-9])[-−–](?:R?\$|[€£])?)?"
    r"(?P<digits>\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?:[eE](?P<exponent>[+-]?\d{1,3})(?!\d)|/(?P<divisor>[1-9]\d{0,17})(?![\d/]))?"
)
_MAX_DIGITS = 400


class Number(TextCheck):
    type: Literal["number"]
    value: Text
    tolerance: float = Field(0, ge=0)
    decimal: Literal[".", ","] = "."
    """Settles what 1.234 and 1,234 mean, in the answer and in the value."""

    @property
    def reads(self) -> frozenset[str]:
        if not self._template.reads and len(self._numbers(self.value)) != 1:
            raise ValueError(f"{shown(self.value)} is not a number")
        return self._template.reads

    def examine(self, trial: Trial) -> Finding:
        value = self._template.render(trial.strict_values())
        wanted = self._numbers(value)
        if len(wanted) != 1 or wanted[0][1] is None:
            raise CheckError(f"the value {shown(value)} is not one number")
        text = self.text(trial)
        spelling, found = (self._numbers(text) or [("", None)])[-1]
        if found is None:
            raise UnusableAnswerError(f"there is no number to read in {shown(text)}")
        if abs(found - wanted[0][1]) <= Fraction(str(self.tolerance)):
            return Finding(True, f"it is {spelling}")
        return Finding(False, f"expected {wanted[0][0]}, got {spelling}")

    def _numbers(self, text: str) -> list[tuple[str, Fraction | None]]:
        return [(match[0], self._read(match)) for match in _NUMBER.finditer(text)]

    def _read(self, match: re.Match[str]) -> Fraction | None:
        digits = match["digits"]
        marks = [(".", ","), (",", ".")]
        for point, comma in marks if self.decimal == "." else reversed(marks):
            shape = rf"(\d*|[1-9]\d{{0,2}}(\{comma}\d{{3}})+)(\{point}\d+)?"
            if len(digits) <= _MAX_DIGITS and re.fullmatch(shape, digits):
                number = Fraction(digits.replace(comma, "").replace(point, "."))
                number *= Fraction(10) ** int(match["exponent"] or 0) / int(match["divisor"] or 1)
                return -number if match["minus"] else number
        return None

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES)
