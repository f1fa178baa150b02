"""The child process: it imports one file of users' code, and may run only what was hashed."""

import importlib.util
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from regua.common.errors import InputError, describe, suggest
from regua.common.isolation.channel import Channel, CodeError
from regua.common.isolation.files import file_digest, is_installed

_EXIT_SECONDS = 5


@dataclass(frozen=True)
class Program:
    """A file of users' code, with all that decides what it does once it is imported."""

    path: Path
    hashes: dict[Path, str] | None
    """Of the local files that it may run. None if no fingerprint rests on them."""
    guarded: tuple[Path, ...]
    """The folders in which a file that is not among `hashes` is refused."""
    search_path: tuple[str, ...]
    working_folder: Path
    version: Any = None


parent: Channel
_module: ModuleType
_refusal: str | None = None


def main(descriptor: int) -> None:
    global parent
    os.set_inheritable(descriptor, False)
    parent = Channel(socket.socket(fileno=descriptor), _exit_soon)
    parent.serve()


def load(program: Program) -> None:
    """Imports the file with its folder on the path, as `python file.py` would."""
    global _module
    sys.argv[:], sys.path[:] = [str(program.path)], program.search_path
    # Python's bytecode cache misses an edit made within a second that keeps the size.
    sys.dont_write_bytecode = True
    if program.hashes is not None:
        sys.addaudithook(_guard(program, program.hashes))
    spec = importlib.util.spec_from_file_location("regua_suite", program.path)
    assert spec and spec.loader
    _module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(_module)
        require_no_refusal()
    except (Exception, SystemExit) as error:
        cause = _refusal or describe(error)
        raise InputError(f"{program.path} failed to import: {cause}") from None


def set_variables(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def module() -> ModuleType:
    return _module


def function(name: str) -> Callable[..., Any]:
    found: Callable[..., Any] | None = getattr(_module, name, None)
    if not callable(found):
        names = [name for name, value in vars(_module).items() if callable(value)]
        raise InputError(f'{_module.__file__} has no function "{name}". {suggest(name, names)}')
    return found


def require_no_refusal() -> None:
    """Code that caught a refused import has gone on without it, so its result does not count."""
    if _refusal:
        raise CodeError(_refusal)


def _guard(program: Program, hashes: dict[Path, str]) -> Callable[[str, Any], None]:
    """The search for imports is a guess. This is what makes a fingerprint certain."""
    began = time.time()

    def problem_with(path: Path) -> str | None:
        if path in hashes:
            is_edited = file_digest(path) != hashes[path]
            return f"{path} was edited during the run. Run again" if is_edited else None
        is_guarded = any(
            path.is_relative_to(folder)
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            for folder in program.guarded
        )
        # What it has written itself, such as a model's program under test, is not its code.
        if (
            not is_guarded
            or is_installed(path, program.path)
            or path.stat().st_ctime > began - 0.02
        ):
            return None
        return (
            f"it loads {path} in a way that Regua cannot follow, so an edit to that file would go "
            "unnoticed. Import it by name, and put its folder on PYTHONPATH"
        )

    def audit(event: str, arguments: Any) -> None:
        global _refusal
        if event == "exec" and isinstance(code := arguments[0], CodeType):
            path = Path(code.co_filename)
            if "site-packages" in path.parts or path.suffix != ".py" or not path.is_file():
                return
            if problem := problem_with(path.resolve()):
                _refusal = problem
                raise CodeError(problem)

    return audit


def _exit_soon() -> str:
    """The parent has gone. An idle child exits by itself, and runs its exit handlers first."""
    time.sleep(_EXIT_SECONDS)
    os.killpg(0, signal.SIGKILL)
    raise AssertionError
