"""One trial's environment as the parent process sees it, with a record of what was done in it."""

import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from regua.calls.base import CallError
from regua.common.errors import InputError, ToolError, suggest
from regua.common.isolation.channel import CodeError
from regua.common.isolation.parent import Process
from regua.common.values import as_text
from regua.kinds.candidates.base import Case
from regua.kinds.environments import child as sessions
from regua.kinds.environments.definitions import Environment

MAX_RESULT_CHARS = 200_000


class CrashError(CallError):
    """The environment broke. That says nothing of the agent."""


class OutOfStepsError(BaseException):
    """Not an Exception, so that an agent's own retry loop does not swallow it."""


class EnvironmentSession:
    """One trial's instance of the environment, which lives in the environment's process.

    Its methods block, and may be called from any thread.
    """

    def __init__(self, environment: Environment, case: Case) -> None:
        self._environment, self._case, self._id = environment, case, uuid.uuid4().hex
        self._held = ExitStack()
        self._process: Process | None = None
        self.crash: CrashError | None = None

    def open(self) -> None:
        try:
            self._process = self._held.enter_context(self._environment.host.using())
        except InputError as error:
            raise self._crashed("starting", str(error)) from None
        self._do("building it", sessions.build, self._environment.changed(), self._case)

    def use(self, name: str, arguments: Any) -> Any:
        """Raises ToolError if the call is wrong or refused, and CrashError if the tool breaks."""
        tools = self._environment.offered
        if name not in tools:
            raise ToolError(f'there is no tool "{name}". {suggest(name, tools)}')
        return self._do(name, sessions.use, name, arguments, may_refuse=True)

    def outcome(self) -> Any:
        if (state := self._do("outcome", sessions.outcome)) is None:
            raise CrashError("the environment's outcome is None")
        return state

    def close(self) -> None:
        """It runs after a crash too, and a crash of its own does not hide that one."""
        earlier, self.crash = self.crash, None
        try:
            if self._process:
                self._do("close", sessions.close)
        except CrashError:
            if not earlier:
                raise
        finally:
            self.crash, self._process = earlier or self.crash, None
            self._held.close()

    def _do(
        self, what: str, job: Callable[..., Any], *arguments: Any, may_refuse: bool = False
    ) -> Any:
        if self.crash or not (process := self._process):
            raise self.crash or CrashError("the environment is closed")
        try:
            return process.submit(job, self._id, *arguments).result(self._environment.timeout)
        except TimeoutError:
            process.retire(stuck=True)
            raise self._crashed(what, f"it ran for over {self._environment.timeout:g} s") from None
        except (ToolError, CodeError, InputError) as error:
            if may_refuse and isinstance(error, ToolError):
                raise
            raise self._crashed(what, str(error)) from None

    def _crashed(self, what: str, cause: str) -> CrashError:
        self.crash = CrashError(f"the environment crashed in {what}: {cause}")
        return self.crash


def tool_message(call_id: str, name: str, result: Any) -> dict[str, Any]:
    text = f"Error: {result}" if isinstance(result, ToolError) else as_text(result)
    return {
        "role": "tool",
        "tool_call_id": call_id,
        "name": name,
        "content": text[:MAX_RESULT_CHARS],
    }


class ToolProxy:
    """Carries out an agent's tool calls, within its limit of steps.

    Each call is written down here, so that an agent cannot leave one out of its transcript.
    """

    def __init__(
        self, session: EnvironmentSession, environment: Environment, messages: list[Any], steps: int
    ) -> None:
        self.tools = [tool.schema for tool in environment.offered.values()]
        self.parameters = {name: tool.parameters for name, tool in environment.offered.items()}
        self._session, self._messages = session, messages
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
                result = self._session.use(name, arguments)
            except ToolError as error:
                self._messages.append(tool_message(call_id, name, error))
                raise
            self._messages.append(tool_message(call_id, name, result))
            return result
