"""Checks that the suite writes itself: an expression, or a Python function."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from regua.common import loops
from regua.common.errors import InputError
from regua.common.isolation import calls
from regua.common.isolation.channel import CodeError
from regua.common.isolation.parent import Host
from regua.common.settings import Text
from regua.common.templates import TRIAL_NAMES, Expression, MissingDataError
from regua.common.usercode import FunctionReference
from regua.kinds.checks.base import Check, CheckError, Finding, Trial


class Expr(Check):
    type: Literal["expr"]
    """Passes if a Jinja expression is true."""
    value: Text
    """The expression. Anything but a boolean is an error."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self._expression.reads)

    def examine(self, trial: Trial) -> Finding:
        result = self._expression.evaluate(trial.strict_values())
        if not isinstance(result, bool):
            raise CheckError(f"the expression gave a {type(result).__name__}, not true or false")
        return Finding(result, f"{self.value} is {str(result).lower()}")

    @cached_property
    def _expression(self) -> Expression:
        return Expression(self.value, TRIAL_NAMES)


class Python(Check):
    """The function takes the trial, and returns a verdict or a (verdict, reason) pair."""

    type: Literal["python"]
    """Passes if your function says so."""
    function: FunctionReference
    """A function that takes the trial, as `file.py:function`. It returns a boolean or a score from
    0 to 1, alone or with a reason."""
    threshold: float = Field(1, gt=0, le=1)
    """The score that passes."""

    @property
    def reads(self) -> frozenset[str]:
        return self._reads

    def code(self) -> Any:
        return self.function.hashes()

    def prepare(self) -> None:
        vars(self).pop("_host", None)  # Its files may have been edited.
        self._host.call(calls.find, self.function.name)

    def examine(self, trial: Trial) -> Finding:
        if trial.expected is None and "expected" in self.reads and not self.when:
            raise MissingDataError("this case has no expected")
        score, reason = self._score(trial.given())
        if isinstance(score, str):
            raise CheckError(f"it returned {score}, not True, False or a number from 0 to 1")
        reason = f"it returned {score}" if reason is None else reason
        return Finding(score >= self.threshold, reason, float(score))

    def _score(self, trial: dict[str, Any]) -> Any:
        try:
            return self._host.call(calls.grade, self.function.name, trial)
        except (CodeError, InputError) as error:
            raise CheckError(str(error)) from None

    @cached_property
    def _host(self) -> Host:
        return self.function.host("check")

    @cached_property
    def _reads(self) -> frozenset[str]:
        return frozenset(name for name in TRIAL_NAMES if self.function.reads(name))


class CallableCheck(Python):
    """A function that is given to `regua.evaluate`. It runs in this process."""

    function: Callable[..., Any] = Field(exclude=True)  # type: ignore[assignment]

    @property
    def reads(self) -> frozenset[str]:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        return TRIAL_NAMES.intersection(code.co_names if code else ())

    def code(self) -> Any:
        return id(self.function)

    def prepare(self) -> None:
        pass

    def _score(self, trial: dict[str, Any]) -> Any:
        return calls.score_of(called_here(self.function, trial))


def called_here(function: Callable[..., Any], trial: dict[str, Any]) -> Any:
    result = function(calls.record("Trial", deepcopy(trial)))
    return loops.run(result) if inspect.iscoroutine(result) else result
