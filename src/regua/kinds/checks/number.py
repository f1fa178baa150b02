"""Compares the last number in the answer with a value."""

from fractions import Fraction
from functools import cached_property
from typing import Literal

from pydantic import Field

from regua.common.settings import Text
from regua.common.templates import TRIAL_NAMES, Template
from regua.kinds.checks.base import CheckError, Finding, Trial, UnusableAnswerError, shown
from regua.kinds.checks.numerals import Numeral, numerals
from regua.kinds.checks.text import TextCheck


class Number(TextCheck):
    type: Literal["number"]
    """Passes if the last number in the answer equals the value."""
    value: Text
    """A template for the number."""
    tolerance: float = Field(0, ge=0)
    """The greatest difference that passes."""
    decimal: Literal[".", ","] = "."
    """The decimal mark. It settles what `1.234` and `1,234` mean, in the answer and in the
    value."""

    @property
    def reads(self) -> frozenset[str]:
        if not self._template.reads and len(numerals(self.value, self.decimal)) != 1:
            raise ValueError(f"{shown(self.value)} is not a number")
        return self._template.reads

    def examine(self, trial: Trial) -> Finding:
        value = self._template.render(trial.strict_values())
        wanted = numerals(value, self.decimal)
        if len(wanted) != 1 or wanted[0][1] is None:
            raise CheckError(f"the value {shown(value)} is not one number")
        text = self.text(trial)
        spelling, found = [Numeral("", None), *numerals(text, self.decimal, cites=True)][-1]
        if found is None:
            where = f"its last number is not a plain one, in {shown(text[-80:])}"
            raise UnusableAnswerError(
                where if spelling else f"there is no number to read in {shown(text)}"
            )
        if abs(found - wanted[0][1]) <= Fraction(str(self.tolerance)):
            return Finding(True, f"it is {spelling}")
        return Finding(False, f"expected {wanted[0][0]}, got {spelling}")

    def stated_answer(self, trial: Trial) -> str | None:
        found = numerals(super().stated_answer(trial) or "", self.decimal, cites=True)
        if not found or (number := found[-1][1]) is None:
            return None
        return str(number if number.denominator == 1 else float(number)).replace(".", self.decimal)

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES)
