"""A function that is given to `regua.evaluate`. No suite.yaml can name one."""

import asyncio
import inspect
import uuid
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from regua.calls.base import Answer, CallError, Send
from regua.common.errors import describe
from regua.common.isolation import calls
from regua.common.isolation.channel import was_turned_away
from regua.common.loops import in_callers_thread
from regua.common.values import digest
from regua.kinds.candidates.base import Case, LiveCandidate
from regua.kinds.candidates.description import Description
from regua.kinds.candidates.reply import require_known_parts, to_answer

_A_YEAR = 365 * 86_400


class CallableCandidate(LiveCandidate):
    """It runs in this process. Nothing can tell when it has changed, so each one is new."""

    python: Callable[..., Any]
    concurrency: int = Field(1, ge=1, le=1024)
    # A sync function cannot be stopped, so by default nothing gives up on one.
    timeout: float = Field(_A_YEAR, gt=0)
    retries: int = Field(0, ge=0, le=20)
    _id: str = PrivateAttr(default_factory=lambda: uuid.uuid4().hex)

    runs_in_caller: ClassVar[bool] = True

    @property
    def is_versioned(self) -> bool:
        return False

    def identity(self) -> Any:
        return ["callable", self._id]

    def fingerprint(self) -> str:
        return digest(self.identity())

    def describe(self) -> Description:
        return Description("python", None, None, {})

    def request(self, case: Case) -> Any:
        return case.values()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        threads, loop = ThreadPoolExecutor(self.concurrency), asyncio.get_running_loop()

        async def send(request: Any) -> Answer:
            call = partial(_caught, self.python, calls.record("Case", deepcopy(request)))
            is_alone = self.concurrency == 1
            result = await (
                in_callers_thread(call) if is_alone else loop.run_in_executor(threads, call)
            )
            try:
                parts = calls.parts_of(await result if inspect.isawaitable(result) else result)
                require_known_parts(parts)
                return to_answer(parts, self.price)
            except CallError:
                raise
            except Exception as error:
                raise _failed(error) from None

        try:
            yield send
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _caught(function: Callable[..., Any], case: Any) -> Any:
    try:
        return function(case)
    except (Exception, SystemExit) as error:
        raise _failed(error) from None


def _failed(error: BaseException) -> CallError:
    """It may have called a model first."""
    return CallError(describe(error), may_be_billed=not was_turned_away(error))
