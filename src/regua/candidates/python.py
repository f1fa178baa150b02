"""A function in the suite's folder."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import anyio
from pydantic import Field

from regua.candidates.base import Answer, CallError, Case, Send, Turn
from regua.candidates.opaque import OpaqueCandidate
from regua.candidates.reply import PARTS, to_answer
from regua.errors import suggest
from regua.usercode import FunctionReference, describe
from regua.values import digest


class PythonCandidate(OpaqueCandidate):
    python: FunctionReference
    # Code that was not written for threads can give wrong answers in them, and say nothing.
    concurrency: int = Field(1, ge=1, le=1024)

    def identity(self) -> Any:
        return ["python", str(self.python), self.resolved_version()]

    def fingerprint(self) -> str:
        return digest(self.identity())

    def prepare(self) -> None:
        super().prepare()
        self.python.load()

    def request(self, case: Case) -> Any:
        return case.values()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        function = self.python.load()
        is_async = inspect.iscoroutinefunction(function)
        threads = anyio.CapacityLimiter(self.concurrency)

        async def send(request: Any) -> Answer:
            given = _arguments(request)
            try:
                if is_async:
                    result = function(*given)
                else:
                    result = await anyio.to_thread.run_sync(
                        function, *given, abandon_on_cancel=True, limiter=threads
                    )
                if inspect.isawaitable(result):
                    result = await result
                # In an environment, an agent may act and say nothing.
                return to_answer(_parts("" if result is None and given[1:] else result), self.price)
            except CallError:
                raise
            except (Exception, SystemExit) as error:
                raise CallError(describe(error)) from None

        yield send


def _arguments(request: Any) -> list[Any]:
    """Copies, since one trial must not see what another changed."""
    if not isinstance(request, Turn):
        return [Case(**deepcopy(request))]
    case = (
        replace(request.case, input=request.messages) if len(request.messages) > 1 else request.case
    )
    return [deepcopy(case), *([request.tools] if request.tools else [])]


def _parts(result: Any) -> dict[str, Any]:
    if not (isinstance(result, dict) and "output" in result):
        return {"output": result}
    for key in result:
        if key not in PARTS:
            raise CallError(f'it returned the unknown key "{key}". {suggest(str(key), PARTS)}')
    return result
