"""A function in the suite's folder."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr

from regua.calls.base import Answer, CallError, RefusedError, Send
from regua.common.errors import InputError, describe
from regua.common.isolation import calls
from regua.common.isolation.channel import CodeError
from regua.common.isolation.parent import Host, Process, offering
from regua.common.usercode import FunctionReference
from regua.common.values import digest
from regua.kinds.candidates.base import Case, Turn
from regua.kinds.candidates.description import Description
from regua.kinds.candidates.opaque import OpaqueCandidate
from regua.kinds.candidates.reply import require_known_parts, to_answer

_CANCEL_SECONDS = 1


class PythonCandidate(OpaqueCandidate):
    """It runs in a child process, which is replaced if a call overruns its timeout."""

    python: FunctionReference
    """A sync or async function that takes the case, as `file.py:function`."""
    # Code that was not written for threads can give wrong answers in them, and say nothing.
    concurrency: int = Field(1, ge=1, le=1024)
    """How many calls are in flight at once. Above 1, a sync function runs in threads."""
    _running: Host | None = PrivateAttr(None)

    def identity(self) -> Any:
        return ["python", str(self.python), self.resolved_version()]

    def fingerprint(self) -> str:
        if self.has_listed_files:
            return digest(self.identity())
        return digest(self.identity(), self.python.hashes())

    def describe(self) -> Description:
        return self._described("python", {"python": str(self.python)})

    def code_files(self) -> list[Path]:
        return list(dict.fromkeys(self.python.files() + super().code_files()))

    def prepare(self) -> None:
        super().prepare()
        self._host().call(calls.find, self.python.name)

    def request(self, case: Case) -> Any:
        return case.values()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        host = self._running = self._host()
        host.start()

        async def send(request: Any) -> Answer:
            try:
                await self.get_ready()
                return to_answer(await self._call(host, request), self.price)
            except InputError as error:
                raise CallError(str(error)) from None
            except CodeError as error:  # It may have called a model first.
                raise CallError(str(error), may_be_billed=not error.was_turned_away) from None
            except (TypeError, ValueError, RecursionError) as error:
                raise CallError(describe(error), may_be_billed=True) from None

        yield self.watching(send, is_code_loaded=True)

    async def get_ready(self) -> None:
        """A process that was ended for a timeout imports the code again, which may be slow."""
        if self._running and not self._running.is_ready:
            try:
                await asyncio.to_thread(self._running.start)
            except InputError as error:
                raise RefusedError(str(error), "its code can no longer be imported") from None

    async def _call(self, host: Host, request: Any) -> dict[str, Any]:
        tools = request.tools if isinstance(request, Turn) else None
        if isinstance(request, Turn):
            said = {"input": request.messages} if len(request.messages) > 1 else {}
            request = request.case.values() | said
        with host.using() as process, offering(tools and tools.call) as number:
            more = [calls.EnvironmentProxy(number, tools.tools, tools.parameters)] if tools else []
            future = process.submit(calls.answer, self.python.name, number, request, *more)
            try:
                parts: dict[str, Any] = await asyncio.wrap_future(future)
            except asyncio.CancelledError:
                await _stop(process, number, future)
                raise
        require_known_parts(parts)
        # In an environment, an agent may act and say nothing.
        return {"output": ""} if tools and parts == {"output": None} else parts

    def _host(self) -> Host:
        allowed = self.code_files() if self.is_versioned else None
        return self.python.host("candidate", allowed, self.resolved_version())


async def _stop(process: Process, number: int, call: "Future[Any]") -> None:
    """A coroutine is cancelled. Anything else can be stopped only by ending its process."""
    try:
        with suppress(Exception):
            async with asyncio.timeout(_CANCEL_SECONDS):
                if await asyncio.wrap_future(process.submit(calls.cancel, number)):
                    await asyncio.wrap_future(call)
    finally:
        if not call.done():
            process.retire(stuck=True)
