"""Function calls between two processes, in either direction."""

import itertools
import pickle
import socket
import struct
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from regua.common.errors import ToolError, describe

_HEADER = struct.Struct("!cQQ")
_CALL, _RESULT, _ERROR = b"c", b"r", b"e"


class CodeError(Exception):
    """Users' code raised an exception, or its process ended. The message describes which."""

    was_turned_away = False
    """Whether the cause was a refused connection or an error status, for which nobody bills."""


class Channel:
    """One end of a socket, over which each process calls functions in the other.

    A function is sent by its name, so it must stand at the top level of one of Regua's modules.
    Calls that overlap get a thread each, and coroutines share one event loop.
    """

    def __init__(self, link: socket.socket, on_end: Callable[[], str]) -> None:
        """`on_end` is called when the other end has gone, and says what became of it."""
        self._link, self._on_end = link, on_end
        self._numbers, self._lock, self._sending = (
            itertools.count(),
            threading.Lock(),
            threading.Lock(),
        )
        self._waiting: dict[int, Future[Any]] = {}
        self._calls: SimpleQueue[tuple[int, bytes] | None] = SimpleQueue()
        self._idle = 0
        self._loop: Any = None
        self.ended: str | None = None

    def listen(self) -> None:
        """Begins to take results and calls, in the background."""
        threading.Thread(target=self._read, daemon=True).start()

    def serve(self) -> None:
        """Listens until the other end has gone. Calls that do not overlap run on this thread."""
        self._idle = 1
        self.listen()
        self._work()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        payload, future = pickle.dumps((function, arguments)), Future[Any]()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.ended:
                raise CodeError(self.ended)
            number = next(self._numbers)
            self._waiting[number] = future
        self._send(_CALL, number, payload)
        return future

    def close(self) -> None:
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def _send(self, kind: bytes, number: int, payload: bytes) -> None:
        # If the other end has gone, the reading thread fails whatever is waiting.
        with self._sending, suppress(OSError):
            self._link.sendall(_HEADER.pack(kind, number, len(payload)) + payload)

    def _read(self) -> None:
        with self._link, self._link.makefile("rb") as stream, suppress(OSError, struct.error):
            while True:
                kind, number, size = _HEADER.unpack(stream.read(_HEADER.size))
                if len(payload := stream.read(size)) < size:
                    break
                if kind == _CALL:
                    self._dispatch(number, payload)
                else:
                    _settle(self._waiting.pop(number), kind, payload)
        self._calls.put(None)
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
        ended = self._on_end()
        with self._lock:
            self.ended = ended
        for future in self._waiting.values():
            future.set_exception(CodeError(ended))

    def _dispatch(self, number: int, payload: bytes) -> None:
        with self._lock:
            if self._idle:
                self._idle -= 1
            else:
                threading.Thread(target=self._work, daemon=True).start()
        self._calls.put((number, payload))

    def _work(self) -> None:
        for number, payload in iter(self._calls.get, None):
            kind, result = _attempt(partial(_run, payload))
            is_async = isinstance(result, Coroutine)
            if is_async and self._schedule(number, result):
                # The loop keeps this thread, which is the one that imported the code.
                self._loop.run_forever()
                break
            with self._lock:
                self._idle += 1
            if not is_async:
                self._reply(number, kind, result)
        self._calls.put(None)

    def _schedule(self, number: int, coroutine: Coroutine[Any, Any, Any]) -> bool:
        """Returns whether the event loop is new, and so needs a thread to run on."""
        import asyncio

        with self._lock:
            is_new = self._loop is None
            self._loop = self._loop or asyncio.new_event_loop()

        async def finish() -> None:
            try:
                self._reply(number, _RESULT, await coroutine)
            except BaseException as error:
                self._reply(number, _ERROR, _sendable(error))

        asyncio.run_coroutine_threadsafe(finish(), self._loop)
        return is_new

    def _reply(self, number: int, kind: bytes, result: Any) -> None:
        pickled, payload = _attempt(partial(pickle.dumps, result))
        if pickled == _ERROR:
            kind, payload = _ERROR, pickle.dumps(payload)
        self._send(kind, number, payload)


def _run(payload: bytes) -> Any:
    function, arguments = pickle.loads(payload)
    return function(*arguments)


def _attempt(work: Callable[[], Any]) -> tuple[bytes, Any]:
    try:
        return _RESULT, work()
    except BaseException as error:
        return _ERROR, _sendable(error)


def _sendable(error: BaseException) -> BaseException:
    """The other process must not have to import users' code to read an exception."""
    if isinstance(error, ToolError):
        return ToolError(str(error))
    if type(error).__module__.startswith("regua."):
        return error
    described = CodeError(describe(error))
    described.was_turned_away = was_turned_away(error)
    return described


def was_turned_away(error: BaseException | None) -> bool:
    """HTTP clients and providers' SDKs keep the status on the exception, or on its response."""
    for _ in range(10):
        if error is None:
            break
        holders = (error, getattr(error, "response", None))
        statuses = (
            getattr(one, name, None) for one in holders for name in ("status_code", "status")
        )
        if isinstance(error, ConnectionRefusedError) or any(s in range(400, 600) for s in statuses):
            return True
        error = error.__cause__ or error.__context__
    return False


def _settle(future: "Future[Any]", kind: bytes, payload: bytes) -> None:
    loaded, value = _attempt(partial(pickle.loads, payload))
    future.set_result(value) if loaded == kind == _RESULT else future.set_exception(value)
