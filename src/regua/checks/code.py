"""Checks that the suite writes itself: an expression, or a Python function."""

import asyncio
import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from regua.checks.base import Check, CheckError, Finding, Trial
from regua.settings import Text
from regua.templates import TRIAL_NAMES, Expression, MissingDataError
from regua.usercode import FunctionReference, file_digest


class Expr(Check):
    type: Literal["expr"]
    value: Text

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
    function: FunctionReference
    threshold: float = Field(1, gt=0, le=1)

    @property
    def reads(self) -> frozenset[str]:
        return self._reads

    def code(self) -> Any:
        return [file_digest(file) for file in self.function.files()]

    def prepare(self) -> None:
        # Loaded again each time, so that what it imports while it runs comes from its own folder.
        vars(self)["_function"] = self.function.load()

    def examine(self, trial: Trial) -> Finding:
        if trial.expected is None and "expected" in self.reads and not self.when:
            raise MissingDataError("this case has no expected")
        result = self._function(deepcopy(trial))  # The next check must see the trial unchanged.
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        result, reason = (
            result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        )
        score = result.item() if hasattr(result, "item") else result  # A NumPy scalar.
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise CheckError(f"it returned {score!r:.80}, not True, False or a number from 0 to 1")
        reason = f"it returned {score}" if reason is None else str(reason)
        return Finding(score >= self.threshold, reason, float(score))

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return self.function.load()

    @cached_property
    def _reads(self) -> frozenset[str]:
        return frozenset(name for name in TRIAL_NAMES if self.function.reads(name))
