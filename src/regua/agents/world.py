"""One trial's environment, on a thread of its own, with a record of what was done in it."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from functools import partial
from queue import SimpleQueue
from typing import Any

from regua.agents.environments import Built, Environment
from regua.candidates.base import CallError, Case
from regua.errors import ToolError, suggest
from regua.usercode import describe
from regua.values import as_text, from_json, to_json

MAX_RESULT_CHARS = 200_000


class CrashError(CallError):
    """The environment broke. That says nothing of the agent."""


class OutOfStepsError(BaseException):
    """Not an Exception, so that an agent's own retry loop does not swallow it."""


class World:
    """A connection may belong to the thread that made it, so all of its code runs on one.

    Its methods block, and may be called from any thread.
    """

    def __init__(self, environment: Environment, case: Case) -> None:
        self._environment, self._case = environment, deepcopy(case)
        self._built: Built | None = None
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._is_stuck = self._is_closed = False
        self.crash: CrashError | None = None
        # A daemon, since a tool that hangs must not keep the process alive.
        threading.Thread(target=self._serve, daemon=True).start()

    def open(self) -> None:
        def build() -> None:
            self._built = self._environment.build(self._case)

        self._do("building it", build)

    def use(self, name: str, arguments: Any) -> Any:
        """Raises ToolError if the call is wrong or refused, and CrashError if the tool breaks."""
        tools = self._environment.offered
        if name not in tools:
            raise ToolError(f'there is no tool "{name}". {suggest(name, tools)}')
        assert self._built
        result = self._do(
            name, partial(self._built.call, name, tools[name].read(arguments)), ToolError
        )
        return self._as_json(name, result)

    def outcome(self) -> Any:
        assert self._built
        if (state := self._as_json("outcome", self._do("outcome", self._built.outcome))) is None:
            raise CrashError("the environment's outcome is None")
        return state

    def close(self) -> None:
        """It runs after a crash too; and after a hang, on another thread."""

        def tear_down() -> Any:
            return self._built and self._built.close()

        if self._is_stuck:
            self._jobs.put(None)
            self._jobs = SimpleQueue()
            threading.Thread(target=self._serve, daemon=True).start()
        earlier, self.crash = self.crash, None
        try:
            self._do("close", tear_down)
        finally:
            self.crash, self._is_closed = earlier or self.crash, True
            self._jobs.put(None)

    def _do(self, what: str, job: Callable[[], Any], *allowed: type[Exception]) -> Any:
        if self.crash or self._is_closed:
            raise self.crash or CrashError("the environment is closed")
        future: Future[Any] = Future()
        self._jobs.put((job, future))
        try:
            return future.result(self._environment.timeout)
        except allowed:
            raise
        except (Exception, SystemExit) as error:
            self._is_stuck = not future.done()
            cause = (
                f"it ran for over {self._environment.timeout:g} s"
                if self._is_stuck
                else describe(error)
            )
            raise self._crashed(what, cause) from None

    def _as_json(self, what: str, value: Any) -> Any:
        """A copy, too: the agent must not reach the state through what a tool returned."""
        try:
            return from_json(to_json(value))
        except (TypeError, ValueError, RecursionError) as error:
            raise self._crashed(what, describe(error)) from None

    def _crashed(self, what: str, cause: str) -> CrashError:
        self.crash = CrashError(f"the environment crashed in {what}: {cause}")
        return self.crash

    def _serve(self) -> None:
        with asyncio.Runner() as runner:
            for job, future in iter(self._jobs.get, None):
                try:
                    result = job()
                    future.set_result(runner.run(result) if inspect.iscoroutine(result) else result)
                except BaseException as error:
                    future.set_exception(error)


def tool_message(call_id: str, name: str, result: Any) -> dict[str, Any]:
    text = f"Error: {result}" if isinstance(result, ToolError) else as_text(result)
    return {
        "role": "tool",
        "tool_call_id": call_id,
        "name": name,
        "content": text[:MAX_RESULT_CHARS],
    }


class Hands:
    """What a Python agent is given: `env.refund(…)`, `env.call(name, arguments)` and `env.tools`.

    Each call is written down here, so that an agent cannot leave one out of its transcript.
    """

    def __init__(
        self, world: World, environment: Environment, messages: list[Any], steps: int
    ) -> None:
        self.tools = [tool.schema(name) for name, tool in environment.offered.items()]
        self._world, self._offered, self._messages = world, environment.offered, messages
        self._steps_left, self._lock = steps, threading.Lock()
        self.ran_out = False

    def call(self, name: str, arguments: Any = None) -> Any:
        with self._lock:
            if not self._steps_left:
                self.ran_out = True
                raise OutOfStepsError
            self._steps_left -= 1
            call_id, shown = f"call_{len(self._messages)}", "{}"
            with suppress(TypeError):
                shown = as_text(arguments or {})
            call = {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": shown},
            }
            self._messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            try:
                result = self._world.use(name, arguments)
            except ToolError as error:
                self._messages.append(tool_message(call_id, name, error))
                raise
            self._messages.append(tool_message(call_id, name, result))
            return result

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name not in self._offered:
            raise AttributeError(f'there is no tool "{name}". {suggest(name, self._offered)}')
        parameters = self._offered[name].parameters
        return lambda *values, **named: self.call(
            name, dict(zip(parameters[: len(values)], values, strict=True)) | named
        )
