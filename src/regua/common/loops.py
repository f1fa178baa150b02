"""Runs a coroutine from code that is not async, even if an event loop is running: a notebook's."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple["Future[Any]", Callable[[], Any]]

_jobs: "contextvars.ContextVar[SimpleQueue[_Job | None]]" = contextvars.ContextVar("jobs")


def run(coroutine: Coroutine[Any, Any, T], *, serving: bool = False) -> T:
    """With `serving`, this thread does what the coroutine gives to `in_callers_thread`."""
    if not serving and not _is_loop_running():
        return asyncio.run(coroutine)
    jobs: SimpleQueue[_Job | None] = SimpleQueue()
    task: Future[asyncio.Task[Any]] = Future()
    outcome: Future[T] = Future()

    async def main() -> T:
        _jobs.set(jobs)
        task.set_result(own := asyncio.ensure_future(coroutine))
        return await own

    def work() -> None:
        try:
            outcome.set_result(asyncio.run(main()))
        except BaseException as error:
            outcome.set_exception(error)
        jobs.put(None)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    thread.start()
    try:
        for future, function in iter(jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except (Exception, SystemExit) as error:
                    future.set_exception(error)
    except BaseException:  # An interrupt. The coroutine still gets to keep what it has.
        with suppress(RuntimeError):  # Its loop has closed.
            task.result().get_loop().call_soon_threadsafe(task.result().cancel)
        raise
    finally:
        thread.join()
    return outcome.result()


async def in_callers_thread(function: Callable[[], T]) -> T:
    """Some objects, such as a SQLite connection, work only in the thread that made them."""
    future: Future[T] = Future()
    _jobs.get().put((future, function))
    return await asyncio.wrap_future(future)


def _is_loop_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
