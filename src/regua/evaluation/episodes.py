"""A trial that takes several calls: an agent in its environment, or a conversation."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import anyio

from regua.calls.base import Answer, CallError, Endpoint
from regua.calls.caller import Caller, Usage
from regua.calls.llm import LanguageModel
from regua.calls.rounds import Respond
from regua.calls.state import StoppedError
from regua.common.errors import ToolError, describe
from regua.common.replies import answer_text
from regua.common.values import as_chat, is_chat
from regua.kinds.candidates.base import Case, LiveCandidate, Turn
from regua.kinds.environments.session import (
    EnvironmentSession,
    OutOfStepsError,
    ToolProxy,
    tool_message,
)
from regua.kinds.environments.users import END, ScriptedUser, SimulatedUser
from regua.suite.model import Suite

OVERRUNS = {"max_steps": "steps", "max_seconds": "time", "max_usd": "money"}
"""By the finish_reason that a trial is given."""


class _OverrunError(Exception):
    pass


def _as_message(answer: Answer) -> dict[str, Any]:
    return {"role": "assistant", "content": answer_text(answer.output)}


@dataclass(frozen=True)
class Episodes:
    """The procedure by which a round gets a candidate's answers in a suite that has episodes."""

    suite: Suite
    candidate: LiveCandidate

    @property
    def helpers(self) -> list[Endpoint]:
        return [self.suite.user] if isinstance(self.suite.user, SimulatedUser) else []

    def start(self, caller: Caller, *helpers: Caller) -> Respond:
        threads = anyio.CapacityLimiter(2 * self.candidate.concurrency)
        user = helpers[0] if helpers else None
        return EpisodeRunner(self.suite, self.candidate, caller, user, threads).play


@dataclass(frozen=True)
class EpisodeRunner:
    """Plays the episodes of one round: it holds the connections and the threads that they share."""

    suite: Suite
    candidate: LiveCandidate
    agent: Caller
    user: Caller | None
    threads: anyio.CapacityLimiter

    async def play(self, request: dict[str, Any], usage: Usage) -> Answer:
        case = Case(**request)
        if isinstance(self.candidate, LanguageModel):
            return await _Episode(self, case, usage).play()
        # A call that timed out may have acted, so it is the whole trial that is tried again.
        return await self.agent.retrying(lambda: _Episode(self, case, usage).play())


class _Episode:
    def __init__(self, runner: EpisodeRunner, case: Case, usage: Usage) -> None:
        self._runner, self._case, self._usage, self._limits = (
            runner,
            case,
            usage,
            runner.suite.limits,
        )
        self._id, self._messages, self._answers = uuid.uuid4().hex, list[Any](), list[Answer]()
        self._spoken: list[Any] = []
        """What the user and the agent said to each other: no prompt, and no tool call."""
        self._session: EnvironmentSession | None = None
        self._tools: ToolProxy | None = None
        usage.latency_ms = 0.0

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
                await self._blocking(self._session.outcome) if self._session else next(given, None)
            )
        used: dict[str, Any] = {}
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            amounts = [getattr(answer, name) for answer in self._answers]
            used[name] = None if None in amounts or not amounts else sum(amounts)
        # An agent that acts elsewhere and shows no transcript must not seem to have called nothing.
        is_hidden = self._runner.suite.environment and not self._session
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
        return isinstance(self._runner.candidate, LanguageModel)

    @asynccontextmanager
    async def _environment(self) -> AsyncIterator[None]:
        environment = self._runner.suite.environment
        if environment is None or not self._runner.candidate.acts_here:
            yield
            return
        session = self._session = EnvironmentSession(environment, self._case)
        self._tools = ToolProxy(session, environment, self._messages, self._limits.steps)
        try:
            await self._blocking(session.open)
            yield
        except CallError:
            if session.crash:  # Whatever the agent made of it.
                raise session.crash from None
            raise
        finally:
            await asyncio.shield(self._blocking(session.close))

    async def _blocking(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._runner.threads)

    async def _converse(self) -> None:
        user, said = self._runner.suite.user, self._case.input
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
            return list(self._runner.candidate.request(replace(self._case, input=said)))
        except Exception as error:
            raise CallError(f"the prompt's template failed: {describe(error)}") from None

    async def _user_says(self, user: SimulatedUser) -> str | None:
        assert self._runner.user
        try:
            answer = await self._runner.user.call(
                user.next_request(self._case, self._spoken), Usage()
            )
        except (CallError, StoppedError) as error:
            if stopped := self._runner.user.stopped:
                self._runner.agent.stopped = f"its simulated user stopped: {stopped}"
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
            tools = self._tools.tools if self._tools else []
            answer = await self._step(
                self._runner.agent.call, Turn(self._messages, tools, self._case, self._id)
            )
            [message] = answer.transcript or [_as_message(answer)]
            calls = message.get("tool_calls", [])
            self._messages.append(message)
            self._check_spending()
            if not (calls and self._session):
                return
            for call in calls:  # In the order given, so that a trial can be repeated.
                name = call["function"].get("name") or ""
                try:
                    result = await self._blocking(
                        self._session.use, name, call["function"].get("arguments")
                    )
                except ToolError as error:
                    result = error
                self._messages.append(tool_message(call["id"], name, result))

    async def _own_turn(self, said: Any) -> None:
        turn = Turn(self._spoken, self._tools, replace(self._case, input=said), self._id)
        try:
            answer = await self._step(self._runner.agent.attempt, turn)
        except OutOfStepsError:
            raise _OverrunError("max_steps") from None
        if self._tools and self._tools.ran_out:
            raise _OverrunError("max_steps")
        if answer.transcript is not None and not self._tools:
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

    async def _step(self, send: Callable[[Any, Usage], Awaitable[Answer]], turn: Turn) -> Answer:
        usage = Usage()
        self._answers.append(await send(turn, usage))
        # Time spent waiting for a rate limit or a retry is ours, not the agent's.
        self._usage.latency_ms = (self._usage.latency_ms or 0) + (usage.latency_ms or 0)
        return self._answers[-1]

    def _check_spending(self) -> None:
        if (self._usage.latency_ms or 0) > self._limits.seconds * 1000:
            raise _OverrunError("max_seconds")
        spent = sum(answer.cost_usd or 0 for answer in self._answers)
        if self._limits.usd is not None and spent > self._limits.usd:
            raise _OverrunError("max_usd")
