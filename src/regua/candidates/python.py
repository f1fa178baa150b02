"""A function in the suite's folder."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from typing import Any

import anyio
from pydantic import Field

from regua.candidates.base import Answer, CallError, Case, Send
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
            case = Case(**deepcopy(request))  # One trial must not see what another changed.
            try:
                if is_async:
                    result = function(case)
                else:
                    result = await anyio.to_thread.run_sync(
                        function, case, abandon_on_cancel=True, limiter=threads
                    )
                if inspect.isawaitable(result):
                    result = await result
                return to_answer(_parts(result), self.price)
            except CallError:
                raise
            except (Exception, SystemExit) as error:
                raise CallError(describe(error)) from None

        yield send


def _parts(result: Any) -> dict[str, Any]:
    if not (isinstance(result, dict) and "output" in result):
        return {"output": result}
    for key in result:
        if key not in PARTS:
            raise CallError(f'it returned the unknown key "{key}". {suggest(str(key), PARTS)}')
    return result
