"""Finds, without running any, the local files that some Python files can run.

It errs toward too many. What it misses, the child process refuses to run.
"""

import ast
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from regua.common.isolation.files import is_installed

_BY_NAME = {"import_module", "__import__", "run_module"}
_BY_ANY_MEANS = {"spec_from_file_location", "SourceFileLoader", "run_path", "load_module"}
_PATH_STEPS = 3

checkouts: dict[Path, Path] = {}
"""Each copy of another branch that is in use, and the working tree that it stands in for."""


@dataclass
class _Scan:
    """What one file says about the code that it loads."""

    imports: list[tuple[int, str]] = field(default_factory=list)
    """Each with its number of leading dots."""
    texts: list[str] = field(default_factory=list)
    """Short literals, which may be paths."""
    edits_path: bool = False
    is_dynamic: bool = False


def local_files(
    starts: Sequence[Path], folder: Path, others: Collection[Path] = ()
) -> tuple[list[Path], list[Path]]:
    """`starts` and every local file that they can run; and the folders that hold what is installed
    in editable mode, as that branch has them.

    `folder` is first on the path. Code that works out a module's name as it runs is taken to reach
    every file under its folder but `others`, which are the files of the suite's other functions.
    """
    starts, folder = [start.resolve() for start in starts], folder.resolve()
    roots: dict[Path, None] = {folder: None}
    editable: dict[Path, None] = {}
    while True:
        found, n_roots = dict.fromkeys(starts), len(roots)
        queue = list(found)
        for path in queue:
            scan = _scan(path.read_bytes())
            roots |= dict.fromkeys(_possible_roots(path, scan))
            reached = [
                file
                for level, name in scan.imports
                for root in _roots_of(path, level, name, folder, roots, editable)
                for file in _files_of(root, name)
            ]
            reached += (path.parent / text for text in scan.texts if text.endswith(".py"))
            if scan.is_dynamic:
                under = (file for top in dict.fromkeys([folder, path.parent]) for file in _all(top))
                reached += (file for file in under if file.resolve() not in others)
            for file in (file.resolve() for file in reached if os.path.isfile(file)):  # noqa: PTH113
                if file not in found and not is_installed(file, folder / "_"):
                    found[file] = None
                    queue.append(file)
        # A folder that one file adds to the path serves the imports of those read before it too.
        if len(roots) == n_roots:
            return list(found), list(editable)


def as_on_branch(path: Path, folder: Path) -> Path:
    """A path of the working tree, as the branch that `folder` belongs to has it."""
    for copy, tree in checkouts.items():
        if folder.is_relative_to(copy) and path.is_relative_to(tree):
            return path if is_installed(path, folder / "_") else copy / path.relative_to(tree)
    return path


def _roots_of(
    path: Path,
    level: int,
    name: str,
    folder: Path,
    roots: Iterable[Path],
    editable: dict[Path, None],
) -> list[Path]:
    if level:
        return list(path.parents[level - 1 : level])
    top = name.partition(".")[0]
    if (folder / f"{top}.py").is_file() or (folder / top / "__init__.py").is_file():
        return list(roots)
    installed = [as_on_branch(root, folder) for root in _installed_in(top, folder)]
    editable |= dict.fromkeys(installed)
    return [*roots, *installed]


def _installed_in(top: str, folder: Path) -> Iterator[Path]:
    """The local folders from which this Python would import a name: PYTHONPATH's, say."""
    if top not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):
            spec = find_spec(top)
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
            for place in (Path(place).resolve() for place in places if place):
                if place.exists() and not is_installed(place, folder / "_"):
                    yield place.parent


def _files_of(root: Path, name: str) -> Iterator[Path]:
    """Importing a.b runs a's __init__.py first."""
    stem = root
    if not name:
        yield root / "__init__.py"
    for part in filter(None, name.split(".")):
        if part == "*":
            yield from sorted(stem.glob("*.py")) + sorted(stem.glob("*/__init__.py"))
        else:
            stem /= part
            yield from (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")


def _possible_roots(path: Path, scan: _Scan) -> list[Path]:
    """Where a file that edits sys.path may point it: up from itself, and down what it spells."""
    if not scan.edits_path:
        return []
    roots = dict.fromkeys(path.parents)
    for _ in range(_PATH_STEPS):
        joined = (root / text for root in list(roots) for text in scan.texts)
        roots |= {one.resolve(): None for one in joined if os.path.isdir(one)}  # noqa: PTH112
    return list(roots)


def _all(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        is_environment = "pyvenv.cfg" in names
        folders[:] = sorted(n for n in folders if n[0] != "." and n != "node_modules")
        if is_environment:
            folders.clear()
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


@lru_cache(4096)
def _scan(source: bytes) -> _Scan:
    scan = _Scan()
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # It can import nothing.
        return scan
    for node in nodes:
        match node:
            case ast.Import(names):
                scan.imports += [(0, alias.name) for alias in names]
            case ast.ImportFrom(module, names, level):
                scan.edits_path |= module == "sys" and any(a.name == "path" for a in names)
                scan.imports.append((level, module or ""))
                scan.imports += [(level, f"{module or ''}.{a.name}".lstrip(".")) for a in names]
            case ast.Constant(str(text)) if 0 < len(text) < 200 and text.isprintable():
                scan.texts.append(text)
            case ast.Attribute(ast.Name("sys"), "path") | ast.Attribute(_, "addsitedir"):
                scan.edits_path = True
            case ast.Call(ast.Name(called) | ast.Attribute(_, called), arguments):
                match arguments:
                    case [ast.Constant(str(name))] if called in _BY_NAME and _is_name(name):
                        scan.imports.append((0, name))
                    case _:
                        is_exec = called == "exec" and isinstance(node.func, ast.Name)
                        scan.is_dynamic |= is_exec or called in _BY_NAME | _BY_ANY_MEANS
    scan.texts = list(dict.fromkeys(scan.texts))
    return scan


def _is_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
