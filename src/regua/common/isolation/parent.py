"""Starts, shares and stops the child processes."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from regua.common.errors import InputError
from regua.common.isolation import child
from regua.common.isolation.channel import Channel, CodeError

Role = Literal["source", "candidate", "environment", "check"]

_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from regua.common.isolation.child import main; main(int(sys.argv[1]))"
)
_STDERR = 2

_processes: dict[tuple[Role, Path], "Process"] = {}
_starting = threading.RLock()
_callbacks: dict[int, Callable[..., Any]] = {}
_numbers = itertools.count()

os.register_at_fork(after_in_child=_processes.clear)


class Process:
    """A child process that has imported one file of a suite's code."""

    def __init__(self, host: "Host") -> None:
        self.host, self.is_retired = host, False
        self._users, self._is_stuck, self._lock = 0, False, threading.Lock()
        self._variables = dict(os.environ)
        ours, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, str(theirs.fileno()), *sys.path],
                pass_fds=[theirs.fileno()],
                cwd=host.program.working_folder,
                stdout=_STDERR,  # What users' code prints must not end up among the results.
                # Ctrl-C is then ours to handle, and a kill reaches whatever it has started.
                start_new_session=True,
            )
        self._channel = Channel(ours, self._on_end)
        self._channel.listen()
        self.submit = self._channel.submit
        try:
            self.call(child.load, host.program)
        except BaseException as error:
            self.retire(stuck=True)
            if isinstance(error, CodeError):
                raise InputError(f"{host.program.path} failed to import: {error}") from None
            raise

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        future = self.submit(function, *arguments)
        try:
            return future.result()
        finally:
            if not future.done():  # We were interrupted.
                self.retire(stuck=True)

    def pass_on_variables(self) -> None:
        """Those of the environment that we have changed since it started."""
        before, self._variables = self._variables, dict(os.environ)
        if changes := {name: os.getenv(name) for name, _ in before.items() ^ os.environ.items()}:
            self.call(child.set_variables, changes)

    def retire(self, *, stuck: bool = False) -> None:
        """It takes no new user, and ends when the last has left: by force, if a call is stuck."""
        self.is_retired, self._is_stuck = True, self._is_stuck or stuck
        self.add_users(0)

    def add_users(self, number: int) -> None:
        with self._lock:
            self._users += number
            if self.is_retired and not self._users:
                if self._is_stuck and self._child.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self._child.pid, signal.SIGKILL)
                    self._child.wait()
                self._channel.close()

    def _on_end(self) -> str:
        self.is_retired = True
        code = self._child.wait()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"its process {how}"


class Host:
    """Runs one file of a suite's code in one role, in a new process whenever it needs one.

    No two files share a process, nor do two roles, so they share no module and no state. A process
    outlasts its host, since importing can be slow, until that role moves on to another suite.
    """

    def __init__(self, role: Role, suite: Path, program: child.Program) -> None:
        self.suite, self.program, self._key = suite, program, (role, program.path)
        self._process: Process | None = None

    @property
    def is_ready(self) -> bool:
        return self._process is not None and not self._process.is_retired

    def start(self) -> Process:
        """Raises InputError if the file cannot be imported."""
        with _starting:
            if self._process is None or self._process.is_retired:
                for key, other in list(_processes.items()):
                    is_outdated = key == self._key and other.host.program != self.program
                    is_left = key[0] == self._key[0] and other.host.suite != self.suite
                    if other.is_retired or is_outdated or is_left:
                        _processes.pop(key).retire()
                self._process = _processes[self._key] = _processes.get(self._key) or Process(self)
                self._process.pass_on_variables()
            return self._process

    @contextmanager
    def using(self) -> Iterator[Process]:
        with _starting:
            (process := self.start()).add_users(1)
        try:
            yield process
        finally:
            process.add_users(-1)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Raises CodeError if users' code raises an exception."""
        with self.using() as process:
            return process.call(function, *arguments)


@contextmanager
def offering(callback: Callable[..., Any] | None) -> Iterator[int]:
    """Gives a number that is new, by which a child may call back during the block."""
    number = next(_numbers)
    if callback:
        _callbacks[number] = callback
    try:
        yield number
    finally:
        _callbacks.pop(number, None)


def call_back(number: int, *arguments: Any) -> Any:
    if (callback := _callbacks.get(number)) is None:
        raise CodeError("its trial is over")
    return callback(*arguments)


def retire_processes() -> None:
    """Users' code is imported again when it is next called, and so reads its data again."""
    with _starting:
        while _processes:
            _processes.popitem()[1].retire()
