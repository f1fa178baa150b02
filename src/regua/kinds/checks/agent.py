"""Checks on what an agent did: the state that it left, and the tools that it called."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from regua.common.messages import read_message
from regua.common.settings import OneOrMore, Text
from regua.common.templates import TRIAL_NAMES, MissingDataError, Template
from regua.common.values import as_structure, to_json
from regua.common.wording import count
from regua.files.rows import dig
from regua.files.traces.messages import ToolUse, read_messages
from regua.kinds.checks.base import Check, CheckError, Finding, Trial
from regua.kinds.checks.json import FieldsCheck


class Outcome(FieldsCheck):
    """The outcome, or the part of it at `path`, has each field of `value`."""

    type: Literal["outcome"]
    """Passes if the agent's outcome has each field of the value. Lists must be equal, and the score
    is the share of fields that match."""
    path: Text | None = None
    """A dotted path to the part of the outcome to check."""
    value: Any
    """The fields that it must have."""

    @property
    def reads(self) -> frozenset[str]:
        return self._template.reads

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(["outcome"])

    def examine(self, trial: Trial) -> Finding:
        wanted = as_structure(self._template.render(trial.strict_values()))
        if trial.outcome is None:
            raise MissingDataError("this answer has no outcome")
        found = dig(trial.outcome, self.path) if self.path else trial.outcome
        if found is None and wanted is not None and self.negated:
            raise CheckError(f'the outcome has nothing at "{self.path}"')
        return self.compare_fields(self.path or "outcome", wanted, found)

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES, typed=True)


class ToolCalled(FieldsCheck):
    """Some call, at any point, is to this tool and has these arguments. A refused one counts."""

    type: Literal["tool"]
    """Passes if the agent called this tool at any point. A refused call counts."""
    name: Annotated[list[Text], OneOrMore, Field(min_length=1)]
    """The tool, or a list of which any will do."""
    arguments: dict[Text, Any] | Text = {}
    """Arguments that the call must have."""
    max_calls: int | None = Field(None, ge=1)
    """The most such calls that still pass."""

    @property
    def reads(self) -> frozenset[str]:
        return self._arguments.reads | self._names.reads

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(["transcript"])

    def failing_steps(self, trial: Trial) -> list[int]:
        """The forbidden calls, those past `max_calls`, or those with the wrong arguments."""
        names, wanted = self._wanted(trial)
        calls = [(step, call) for step, call in _placed_calls(trial) if call.name in names]
        if fitting := [step for step, call in calls if self._fits(wanted, call)]:
            return fitting if self.negated else fitting[self.max_calls :]
        return [step for step, _ in calls]

    def _wanted(self, trial: Trial) -> tuple[list[str], Any]:
        values = trial.strict_values()
        return self._names.render(values), as_structure(self._arguments.render(values))

    def _fits(self, wanted: Any, call: ToolUse) -> bool:
        return not wanted or self.compare_fields("", wanted, call.arguments).holds

    def examine(self, trial: Trial) -> Finding:
        names, wanted = self._wanted(trial)
        calls = [call for call in tool_calls(trial) if call.name in names]
        fitting = [call for call in calls if self._fits(wanted, call)]
        if not fitting:
            near = f", only with {to_json(calls[0].arguments)[:200]}" if calls else ""
            asked = f" with {to_json(wanted)[:200]}" * bool(wanted)
            return Finding(False, f"it never called {' or '.join(names)}{asked}{near}")
        reason = f"it called {fitting[0].name} with {to_json(fitting[0].arguments)[:200]}"
        reason += f", {len(fitting)} times" * (len(fitting) > 1)
        return Finding(self.max_calls is None or len(fitting) <= self.max_calls, reason)

    @cached_property
    def _names(self) -> Template:
        return Template(self.name, TRIAL_NAMES)

    @cached_property
    def _arguments(self) -> Template:
        return Template(self.arguments, TRIAL_NAMES, typed=True)


class Steps(Check):
    type: Literal["steps"]
    """Passes if the agent made few enough tool calls."""
    max: int = Field(ge=0)
    """The most tool calls that pass."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset()

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(["transcript"])

    def failing_steps(self, trial: Trial) -> list[int]:
        return [step for step, _ in _placed_calls(trial)][self.max :]

    def examine(self, trial: Trial) -> Finding:
        calls = len(tool_calls(trial))
        return Finding(
            calls <= self.max, f"it made {count(calls, 'tool call')}, against {self.max}"
        )


def tool_calls(trial: Trial) -> list[ToolUse]:
    """A transcript that cannot be read must not pass for one in which nothing was called."""
    if trial.transcript is None:
        raise MissingDataError("this answer has no transcript")
    if not (messages := read_messages(trial.transcript)) and trial.transcript != []:
        raise CheckError("the transcript is not chat messages")
    return [call for message in messages for call in message.calls]


def _placed_calls(trial: Trial) -> list[tuple[int, ToolUse]]:
    read = enumerate(map(read_message, trial.transcript))
    return [(step, call) for step, message in read if message for call in message.calls]
