"""A trial that takes several calls: an agent in its environment, or a conversation."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import anyio

from regua.agents.users import END, ScriptedUser, SimulatedUser
from regua.agents.world import Hands, OutOfStepsError, World, tool_message
from regua.candidates.base import Answer, CallError, Case, LiveCandidate, Turn
from regua.candidates.llm import LanguageModel
from regua.errors import ToolError, describe
from regua.replies import answer_text
from regua.responses.board import StoppedError
from regua.responses.caller import Caller, Tab
from regua.suite.model import Suite
from regua.values import as_chat, is_chat

OVERRUNS = {"max_steps": "steps", "max_seconds": "time", "max_usd": "money"}
"""By the finish_reason that a trial is given."""


class _OverrunError(Exception):
    pass


def _as_message(answer: Answer) -> dict[str, Any]:
    return {"role": "assistant", "content": answer_text(answer.output)}


@dataclass(frozen=True)
class Stage:
    """What all the episodes of one run share."""

    suite: Suite
    candidate: LiveCandidate
    agent: Caller
    user: Caller | None
    threads: anyio.CapacityLimiter

    async def play(self, case: Case, tab: Tab) -> Answer:
        if isinstance(self.candidate, LanguageModel):
            return await _Episode(self, case, tab).play()
        # A call that timed out may have acted, so it is the whole trial that is tried again.
        return await self.agent.retrying(lambda: _Episode(self, case, tab).play())


class _Episode:
    def __init__(self, stage: Stage, case: Case, tab: Tab) -> None:
        self._stage, self._case, self._tab, self._limits = stage, case, tab, stage.suite.limits
        self._id, self._messages, self._answers = uuid.uuid4().hex, list[Any](), list[Answer]()
        self._spoken: list[Any] = []
        """What the user and the agent said to each other: no prompt, and no tool call."""
        self._world: World | None = None
        self._hands: Hands | None = None
        tab.latency_ms = 0.0

    async def play(self) -> Answer:
        async with self._environment():
            ended = None
            try:
                await self._converse()
            except _OverrunError as overrun:
                ended = str(overrun)
            last = self._answers[-1] if self._answers else Answer(None)
            given = (answer.outcome for answer in self._answers[::-1] if answer.outcome is not None)
            # What the agent says of the outcome counts only where there is no environment to ask.
            outcome = (
                await self._blocking(self._world.outcome) if self._world else next(given, None)
            )
        used: dict[str, Any] = {}
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            amounts = [getattr(answer, name) for answer in self._answers]
            used[name] = None if None in amounts or not amounts else sum(amounts)
        # An agent that acts elsewhere and shows no transcript must not seem to have called nothing.
        is_hidden = self._stage.suite.environment and not self._world
        is_whole = not is_hidden or any(answer.transcript for answer in self._answers)
        return replace(
            last,
            transcript=self._messages if is_whole else None,
            outcome=outcome,
            finish_reason=ended or last.finish_reason,
            **used,
        )

    @property
    def _is_model(self) -> bool:
        return isinstance(self._stage.candidate, LanguageModel)

    @asynccontextmanager
    async def _environment(self) -> AsyncIterator[None]:
        environment = self._stage.suite.environment
        if environment is None or not self._stage.candidate.acts_here:
            yield
            return
        world = self._world = World(environment, self._case)
        self._hands = Hands(world, environment, self._messages, self._limits.steps)
        try:
            await self._blocking(world.open)
            yield
        except CallError:
            if world.crash:  # Whatever the agent made of it.
                raise world.crash from None
            raise
        finally:
            await asyncio.shield(self._blocking(world.close))

    async def _blocking(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._stage.threads)

    async def _converse(self) -> None:
        user, said = self._stage.suite.user, self._case.input
        script = iter(user.script(self._case) if isinstance(user, ScriptedUser) else [])
        if isinstance(user, SimulatedUser) and not (said := await self._user_says(user)):
            raise CallError("the simulated user ended the conversation before it began")
        self._spoken += as_chat(said)
        self._messages += self._prompt(said) if self._is_model else self._spoken
        for turn in itertools.count(1):
            await (self._model_turn() if self._is_model else self._own_turn(said))
            self._spoken.append(_as_message(self._answers[-1]))
            if isinstance(user, SimulatedUser):
                said = await self._user_says(user) if turn < user.max_turns else None
            else:
                said = next(script, None)
            if said is None:
                return
            for messages in (self._messages, self._spoken):
                messages.append({"role": "user", "content": said})

    def _prompt(self, said: Any) -> list[Any]:
        try:
            return list(self._stage.candidate.request(replace(self._case, input=said)))
        except Exception as error:
            raise CallError(f"the prompt's template failed: {describe(error)}") from None

    async def _user_says(self, user: SimulatedUser) -> str | None:
        assert self._stage.user
        try:
            answer = await self._stage.user.call(user.next_request(self._case, self._spoken), Tab())
        except (CallError, StoppedError) as error:
            if stopped := self._stage.user.stopped:
                self._stage.agent.stopped = f"its simulated user stopped: {stopped}"
            raise CallError(f"the simulated user failed: {error}") from None
        except Exception as error:
            raise CallError(f"the simulated user's instruction failed: {describe(error)}") from None
        if not (text := answer_text(answer.output).strip()):
            raise CallError("the simulated user said nothing")
        return None if END in text else text

    async def _model_turn(self) -> None:
        while True:
            if len(self._answers) >= self._limits.steps:
                raise _OverrunError("max_steps")
            tools = self._hands.tools if self._hands else []
            answer = await self._step(
                self._stage.agent.call, Turn(self._case, self._messages, self._id, tools)
            )
            [message] = answer.transcript or [_as_message(answer)]
            calls = message.get("tool_calls", [])
            self._messages.append(message)
            self._check_spending()
            if not (calls and self._world):
                return
            for call in calls:  # In the order given, so that a trial can be repeated.
                name = call["function"].get("name") or ""
                try:
                    result = await self._blocking(
                        self._world.use, name, call["function"].get("arguments")
                    )
                except ToolError as error:
                    result = error
                self._messages.append(tool_message(call["id"], name, result))

    async def _own_turn(self, said: Any) -> None:
        turn = Turn(replace(self._case, input=said), self._spoken, self._id, self._hands)
        try:
            answer = await self._step(self._stage.agent.attempt, turn)
        except OutOfStepsError:
            raise _OverrunError("max_steps") from None
        if self._hands and self._hands.ran_out:
            raise _OverrunError("max_steps")
        if answer.transcript is not None and not self._hands:
            if not is_chat(answer.transcript):
                raise CallError("its transcript is not a list of chat messages")
            # It may give this turn's messages alone, or all of them from the user's first.
            asked = [n for n, message in enumerate(answer.transcript) if message["role"] == "user"]
            is_all = len(asked) >= sum(message["role"] == "user" for message in self._messages)
            own = answer.transcript if is_all else answer.transcript[max(asked, default=-1) + 1 :]
            self._messages[0 if is_all else len(self._messages) :] = own
        last = self._messages[-1]
        if last["role"] != "assistant" or last.get("tool_calls"):
            self._messages.append(_as_message(answer))
        self._check_spending()

    async def _step(self, send: Callable[[Any, Tab], Awaitable[Answer]], turn: Turn) -> Answer:
        tab = Tab()
        self._answers.append(await send(turn, tab))
        # Time spent waiting for a rate limit or a retry is ours, not the agent's.
        self._tab.latency_ms = (self._tab.latency_ms or 0) + (tab.latency_ms or 0)
        return self._answers[-1]

    def _check_spending(self) -> None:
        if (self._tab.latency_ms or 0) > self._limits.seconds * 1000:
            raise _OverrunError("max_seconds")
        spent = sum(answer.cost_usd or 0 for answer in self._answers)
        if self._limits.usd is not None and spent > self._limits.usd:
            raise _OverrunError("max_usd")
