"""Plays a task's reference solution in its environment, for a proof."""

from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from regua.common.errors import InputError, ToolError
from regua.common.values import user_words
from regua.files.rows import dig
from regua.kinds.candidates.base import Case
from regua.kinds.checks.base import Trial
from regua.kinds.environments.definitions import Environment
from regua.kinds.environments.session import CrashError, EnvironmentSession, ToolProxy
from regua.suite.model import Suite

Call = tuple[str, Any]


def solution_of(environment: Environment, case_id: str, trial: Trial) -> list[Call] | None:
    """An empty list is a solution too: sometimes the right act is none."""
    if (steps := dig(trial.values(), environment.solution)) is None:
        return None
    if not (isinstance(steps, list) and all(isinstance(s, dict) and "tool" in s for s in steps)):
        raise InputError(
            f"{environment.solution} of {case_id} must be a list of {{tool, arguments}}."
        )
    return [(step["tool"], step.get("arguments")) for step in steps]


def played(suite: Suite, case_id: str, trial: Trial, calls: list[Call]) -> Trial:
    """The trial as an agent that made these calls, and gave its output, would leave it."""
    assert suite.environment
    messages: list[Any] = [{"role": "user", "content": user_words(trial.input)}]
    try:
        with closing(
            EnvironmentSession(suite.environment, Case(trial.input, trial.context, trial.metadata))
        ) as session:
            session.open()
            hands = ToolProxy(session, suite.environment, messages, len(calls))
            for call in calls:
                with suppress(ToolError):
                    hands.call(*call)
            outcome = session.outcome()
    except CrashError as error:
        raise InputError(f"On {case_id}, {error}.") from None
    messages.append({"role": "assistant", "content": trial.output or ""})
    done = {"transcript": suite.redacted(messages), "outcome": suite.redacted(outcome)}
    return replace(trial, output=trial.output or "", **done)


def without_acting(suite: Suite, case_id: str, trial: Trial, calls: list[Call]) -> Trial:
    """A convincing liar: it makes the solution's look-ups, and none of the calls that act."""
    untouched = played(suite, case_id, trial, []).outcome
    looks = [call for call in calls if played(suite, case_id, trial, [call]).outcome == untouched]
    return played(suite, case_id, trial, looks)
