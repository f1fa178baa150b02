"""References to a suite's own Python, written `file.py:name`."""

import ast
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from regua.common.errors import InputError
from regua.common.isolation.child import Program
from regua.common.isolation.files import file_digest
from regua.common.isolation.imports import as_on_branch, checkouts, local_files
from regua.common.isolation.parent import Host, Role
from regua.common.settings import folder_of

M = TypeVar("M", bound="Module")


@dataclass(frozen=True)
class Module:
    """A file of a suite's Python. It is only ever imported by a child process."""

    folder: Path
    file: str
    entries: set[Path] = field(default_factory=set, compare=False, repr=False, kw_only=True)
    """Every file that the suite names in this way."""

    def __str__(self) -> str:
        return self.file

    @property
    def path(self) -> Path:
        return self.folder / self.file

    def files(self) -> list[Path]:
        """Its own file, and then every other local one that it can run."""
        return local_files([self.path], self.path.parent, self.entries)[0]

    def hashes(self) -> list[str]:
        return [file_digest(file) for file in self.files()]

    def host(self, role: Role, also: Sequence[Path] | None = (), version: Any = None) -> Host:
        """Runs the code as it is now. Of local code, it may run its own files and those in `also`;
        or any, if that is None."""
        path = self.path.resolve()
        files, editable = local_files([path], path.parent, self.entries)
        hashes = {file: file_digest(file) for file in (*files, *(f.resolve() for f in also or ()))}
        inherited = (as_on_branch(Path(entry).resolve(), path) for entry in sys.path)
        search_path = dict.fromkeys([path.parent, *inherited, *editable])
        working_folder = as_on_branch(Path.cwd(), path)
        program = Program(
            path=path,
            hashes=None if also is None else hashes,
            guarded=_guarded(self.folder.resolve()),
            search_path=tuple(map(str, search_path)),
            working_folder=working_folder if working_folder.is_dir() else Path.cwd(),
            version=[version, hashes],
        )
        return Host(role, self.folder, program)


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


def entries_of(info: ValidationInfo) -> set[Path]:
    """It is whole once the suite has been validated."""
    entries: set[Path] = (info.context or {}).setdefault("entries", set())
    return entries


def _guarded(suite: Path) -> tuple[Path, ...]:
    """The project and its repository. For another branch's code, the working tree too."""
    repository = [folder for folder in suite.parents if (folder / ".git").exists()][:1]
    trees = [one for pair in checkouts.items() if suite.is_relative_to(pair[0]) for one in pair]
    return (suite.parent.parent, *repository, *trees)


def _syntax(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}") from None


def _parse(reference: object, info: ValidationInfo) -> Function:
    file, _, name = str(reference).rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f'"{reference}" should look like router.py:route')
    return _found(Function(folder_of(info), file, name, entries=entries_of(info)))


def _parse_module(reference: object, info: ValidationInfo) -> Module:
    if not str(reference).endswith(".py"):
        raise ValueError(f'"{reference}" should look like tools.py')
    return _found(Module(folder_of(info), str(reference), entries=entries_of(info)))


def _found(module: M) -> M:
    if not module.path.is_file():
        raise ValueError(f'there is no file "{module.file}" in {module.folder}')
    try:
        _syntax(module.path)
    except InputError as error:
        raise ValueError(str(error)) from None
    module.entries.add(module.path.resolve())
    return module


FunctionReference = Annotated[
    Function, PlainValidator(_parse, json_schema_input_type=str), PlainSerializer(str)
]
ModuleReference = Annotated[
    Module, PlainValidator(_parse_module, json_schema_input_type=str), PlainSerializer(str)
]
