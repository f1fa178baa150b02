"""Reads a promptfoo config and the files that it names, keeping where each thing was written."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from regua.common.errors import InputError, suggest
from regua.files.document import MAX_VALUES, Document, Placed
from regua.files.reader import require_files
from regua.files.text import read_text

FILE = "file://"
_CODE = (".js", ".cjs", ".mjs", ".ts", ".py", ".rb")
_MAX_DEPTH = 60


class UnsupportedError(Exception):
    """Says what cannot be carried over."""


@dataclass(frozen=True)
class Problem:
    place: str
    subject: str
    what: str

    def __str__(self) -> str:
        return f"{self.place}: {self.subject}: {self.what}"


class Config:
    """A promptfoo config that is being imported."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        if path.suffix in _CODE:
            raise InputError(f"{path.name} is a program. Write its config out as YAML or JSON.")
        self.folder, self.name = path.parent, path.name
        self.problems: dict[Problem, None] = {}
        self.notes: dict[str, None] = {}
        self.secrets: dict[str, dict[str, int]] = {}
        self._path, self._documents = path, dict[Path, Document]()
        self._values = 0
        self.data = self.structure(path)
        if not isinstance(self.data, dict):
            raise InputError(f"{path.name} is not a promptfoo config, with prompts and providers.")

    def place(self, block: Any, otherwise: str | None = None) -> str:
        return block.place if isinstance(block, Placed) else otherwise or self.name

    def line_of(self, *steps: str | int) -> str:
        """The place of a value in the config itself."""
        return f"{self.name}:{self._documents[self._path].locate(steps)[0]}"

    def refuse_near_miss(self, key: str, known: Collection[str]) -> None:
        for meant in get_close_matches(key, known, n=1, cutoff=0.8):
            raise InputError(f'{self.line_of(key)}: unknown key "{key}". Did you mean "{meant}"?')

    def cannot(self, place: str, subject: str, what: object) -> None:
        self.problems[Problem(place, subject, str(what))] = None

    def require_known(self, block: Any, what: str, known: Collection[str]) -> None:
        """promptfoo passes over a misspelt key, and with it every assertion below."""
        if not isinstance(block, dict):
            raise InputError(f"{self.place(block)}: {what} should be a mapping.")
        for key in block.keys() - known:
            advice = suggest(str(key), known)
            raise InputError(f'{self.place(block)}: {what} has the unknown key "{key}". {advice}')

    def files(self, reference: str) -> list[Path]:
        pattern = reference.removeprefix(FILE)
        if pattern.rpartition(":")[0].endswith(_CODE) or pattern.endswith(_CODE):
            raise UnsupportedError(f"{pattern} is a program")
        if "://" in pattern:
            raise UnsupportedError("it is fetched from elsewhere; save it as a file")
        return [Path(file.path) for file in require_files(pattern, self.folder)]

    def loaded(self, value: Any) -> Any:
        """What a file:// value stands for."""
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        found = [
            self.structure(path)
            if path.suffix.lower() in (".json", ".yaml", ".yml")
            else read_text(path).strip()
            for path in self.files(value)
        ]
        return found[0] if len(found) == 1 else found

    def structure(self, path: Path) -> Any:
        return self._resolved(self._document(path), path, 0, in_value=False)

    def _document(self, path: Path) -> Any:
        if path not in self._documents:
            name = str(
                path.relative_to(self.folder) if path.is_relative_to(self.folder) else path.name
            )
            self._documents[path] = Document(read_text(path), name)
        return self._documents[path].data

    def _resolved(self, value: Any, path: Path, depth: int, *, in_value: bool) -> Any:
        """With each $ref replaced, and numbers as JavaScript would print them."""
        self._values += 1
        if depth > _MAX_DEPTH or self._values > 4 * MAX_VALUES:
            raise InputError(f"{path.name}: its $ref entries go round in a circle, or multiply.")
        if isinstance(value, list):
            return [self._resolved(item, path, depth + 1, in_value=in_value) for item in value]
        if isinstance(value, int | float) and not isinstance(value, bool):
            return int(value) if value == int(value) else float(value)
        if not isinstance(value, dict):
            return value
        block = Placed(self.place(value, path.name))
        for key, item in value.items():
            block[key] = self._resolved(item, path, depth + 1, in_value=in_value or key == "value")
        if not isinstance(block.get("$ref"), str):
            return block
        file, _, pointer = block["$ref"].removeprefix(FILE).partition("#")
        try:
            target = self._document(other := path.parent / file if file else path)
            for step in pointer.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (OSError, LookupError, TypeError, ValueError):
            if in_value:  # A JSON Schema's own.
                return block
            raise InputError(f'{block.place}: "{block["$ref"]}" refers to nothing.') from None
        target = self._resolved(target, other, depth + 1, in_value=in_value)
        if isinstance(target, dict):
            target.update((key, item) for key, item in block.items() if key != "$ref")
        return target


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
