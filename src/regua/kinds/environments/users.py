"""The other side of a conversation: turns written in the case, or a model that plays the user."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, Tag, model_validator

from regua.calls.base import CallError
from regua.calls.llm import LanguageModel
from regua.common.settings import Settings, Text, one_of_keys, reported_at
from regua.common.templates import CASE_NAMES, Template
from regua.common.values import digest, message_text
from regua.kinds.candidates.base import Case, CasePath

END = "[END]"
_INSTRUCTIONS = f"""\
You play a user who is talking to an assistant. This is who you are and what you want:

{{instruction}}

Write only your next message, as that person would. Give details when you are asked for them, and \
make up none. When you have what you came for, or it is clear that you will not, \
write {END} alone."""


class ScriptedUser(Settings):
    """The case's input comes first, and then each of these."""

    turns: CasePath
    """Where a case holds the user's later turns, such as `context.follow_ups`. The input comes
    first."""

    def fingerprint(self) -> str:
        return digest(self.turns)

    def script(self, case: Case) -> list[str]:
        found = case.at(self.turns) or []
        turns = found if isinstance(found, list) else [found]
        if not all(isinstance(turn, str) for turn in turns):
            raise CallError(f"{self.turns} must be a list of texts")
        return turns


class SimulatedUser(LanguageModel):
    """The agent sees what this model says, and not its instruction."""

    instruction: Text = "{{ input }}"
    """A template for what the user wants. The agent does not see it."""
    max_turns: int = Field(10, ge=1, le=200)
    """The most turns that the user takes."""

    def fingerprint(self) -> str:
        return digest(self.identity(), self.instruction, self.max_turns, _INSTRUCTIONS)

    def request(self, case: Case) -> Any:
        system = _INSTRUCTIONS.format(instruction=self._template.render(case.values()))
        return [
            {"role": "system", "content": system},
            {"role": "user", "content": "Hello! How can I help?"},
        ]

    def next_request(self, case: Case, conversation: list[dict[str, Any]]) -> Any:
        """The conversation, seen from its side."""
        swapped = {"user": "assistant", "assistant": "user"}
        return self.request(case) + [
            {"role": swapped[message["role"]], "content": message_text(message) or "(silence)"}
            for message in conversation
            if message["role"] in swapped
        ]

    @cached_property
    def _template(self) -> Template:
        return Template(self.instruction, CASE_NAMES)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("instruction"):
            _ = self._template
        return self


class Limits(Settings):
    """For one trial. An agent that passes one has failed."""

    steps: int = Field(30, ge=1, le=10_000)
    """Calls to the model or, for a Python agent, tool calls."""
    seconds: float = Field(600, gt=0)
    """The time that the agent takes to answer, without Regua's own waits."""
    usd: float | None = Field(None, gt=0)
    """Dollars."""


AnyUser = Annotated[
    Annotated[ScriptedUser, Tag("turns")] | Annotated[SimulatedUser, Tag("model")],
    one_of_keys("a user", "turns", "model"),
]
