"""The trials' environments, inside the child process that runs the environment's code."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from regua.common.isolation import child
from regua.common.values import from_json, to_json
from regua.kinds.candidates.base import Case
from regua.kinds.environments.definitions import Built, Environment
from regua.kinds.environments.tools import Tool

_sessions: dict[str, "_Session"] = {}
_prepared: list[tuple[Environment, dict[str, Tool]]] = []


class _Session:
    """One trial's environment. A connection may belong to the thread that made it, so all of the
    trial's code runs on one."""

    def __init__(self) -> None:
        self.built: Built | None = None
        self._thread, self._runner = ThreadPoolExecutor(1), asyncio.Runner()
        self._is_busy = False

    def run(self, job: Callable[[], Any]) -> Any:
        def completed() -> Any:
            result = job()
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        self._is_busy = True
        try:
            result = self._thread.submit(completed).result()
        finally:
            self._is_busy = False
        child.require_no_refusal()
        return result

    def close(self) -> None:
        """After a call that hangs, it has to be on another thread."""
        session = _Session() if self._is_busy else self
        try:
            if self.built:
                session.run(self.built.close)
        finally:
            session._thread.submit(session._runner.close)
            session._thread.shutdown(wait=False)


def build(trial: str, environment: Environment, case: Case) -> None:
    session = _sessions[trial] = _Session()
    if not _prepared:  # A process serves one environment, and its tools are slow to read.
        _prepared.append((environment, environment.find_tools()))
    session.built = session.run(lambda: _prepared[0][0].build(case))


def use(trial: str, name: str, arguments: Any) -> Any:
    values = _prepared[0][1][name].read(arguments)
    return _as_json(trial, lambda built: built.call(name, values))


def outcome(trial: str) -> Any:
    return _as_json(trial, lambda built: built.outcome())


def close(trial: str) -> None:
    if session := _sessions.pop(trial, None):
        session.close()


def _as_json(trial: str, job: Callable[[Built], Any]) -> Any:
    session = _sessions[trial]
    built = session.built
    assert built
    return from_json(to_json(session.run(lambda: job(built))))
