"""References to a suite's own Python, written `file.py:name`."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from regua.errors import InputError, suggest
from regua.settings import folder_of
from regua.values import digest

M = TypeVar("M", bound="Module")


def file_digest(path: Path) -> str:
    """Line endings are left out, so a checkout on Windows gives the same hash."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


@dataclass(frozen=True)
class Module:
    """Validating a reference runs no user code; loading it does."""

    folder: Path
    file: str

    def __str__(self) -> str:
        return self.file

    @property
    def path(self) -> Path:
        return self.folder / self.file

    def files(self) -> list[Path]:
        """Its file, and the files beside it that it imports, directly or not."""
        found = [self.path]
        for path in found:
            for node in ast.walk(_syntax(path)):
                found.extend(
                    file for file in _local_imports(node, self.path.parent) if file not in found
                )
        return found

    def module(self) -> ModuleType:
        try:
            return _importer.load(self.path.resolve(), [file.resolve() for file in self.files()])
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.path} failed to import: {describe(error)}") from error


@dataclass(frozen=True)
class Function(Module):
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    def reads(self, attribute: str) -> bool:
        """Whether the function's own body mentions `something.attribute`."""
        return any(
            isinstance(node, ast.Attribute) and node.attr == attribute
            for definition in _syntax(self.path).body
            if getattr(definition, "name", None) == self.name
            for node in ast.walk(definition)
        )

    def load(self) -> Callable[..., Any]:
        module = self.module()
        function = getattr(module, self.name, None)
        if not callable(function):
            names = [name for name, value in vars(module).items() if callable(value)]
            raise InputError(
                f'{self.path} has no function "{self.name}". {suggest(self.name, names)}'
            )
        return function  # type: ignore[no-any-return]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def _syntax(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}") from None


def _local_imports(node: ast.AST, folder: Path) -> list[Path]:
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom) and node.module:
        names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    stems = [folder.joinpath(*name.split(".")) for name in names]
    files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
    return [file for file in files if file.is_file()]


class _Importer:
    """Imports a file with its folder on the path, as `python file.py` would.

    Two suites may each have a helpers.py, and one must never be given the other's. So what was
    imported from one folder is forgotten on moving to the next, or when a file is edited.
    """

    def __init__(self) -> None:
        self._folder = ""
        self._hashes: dict[Path, str] = {}

    def load(self, path: Path, files: list[Path]) -> ModuleType:
        hashes = {file: file_digest(file) for file in files}
        edited = any(self._hashes.get(file, hashed) != hashed for file, hashed in hashes.items())
        if edited or self._folder != str(path.parent):
            self._move_to(str(path.parent))
        self._hashes |= hashes
        name = f"regua_suite_{digest(str(path))}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            # Python's bytecode cache misses an edit made within a second that keeps the size.
            writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            finally:
                sys.dont_write_bytecode = writes
        return sys.modules[name]

    def _move_to(self, folder: str) -> None:
        files = {str(file) for file in self._hashes}
        for name, module in list(sys.modules.items()):
            if getattr(module, "__dict__", {}).get("__file__") in files:
                del sys.modules[name]
        if self._folder and self._folder in sys.path:
            sys.path.remove(self._folder)
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        self._folder, self._hashes = folder, {}


_importer = _Importer()


def _parse(reference: object, info: ValidationInfo) -> Function:
    file, _, name = str(reference).rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f'"{reference}" should look like router.py:route')
    return _found(Function(folder_of(info), file, name))


def _parse_module(reference: object, info: ValidationInfo) -> Module:
    if not str(reference).endswith(".py"):
        raise ValueError(f'"{reference}" should look like tools.py')
    return _found(Module(folder_of(info), str(reference)))


def _found(module: M) -> M:
    if not module.path.is_file():
        raise ValueError(f'there is no file "{module.file}" in {module.folder}')
    try:
        module.files()
    except InputError as error:
        raise ValueError(str(error)) from None
    return module


FunctionReference = Annotated[
    Function, PlainValidator(_parse, json_schema_input_type=str), PlainSerializer(str)
]
ModuleReference = Annotated[
    Module, PlainValidator(_parse_module, json_schema_input_type=str), PlainSerializer(str)
]
