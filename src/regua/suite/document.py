"""YAML as its author meant it, with the line of every key."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import yaml

from regua.errors import InputError
from regua.values import SpelledFloat, SpelledInt

MAX_CHARS = 4_000_000
MAX_VALUES = 500_000
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """YAML 1.2's plain values. In 1.1, `no` is false, `007` is 7 and `12:30` is 750."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]{1,30}",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _tag, re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.add_constructor(_TAG + "int", lambda _, node: SpelledInt.parse(node.value))
_Loader.add_constructor(_TAG + "float", lambda _, node: SpelledFloat.parse(node.value))


class Document:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        if len(text) > MAX_CHARS:
            raise InputError(f"{name} is over {MAX_CHARS:,} characters.")
        try:
            loader = _Loader(text)
            self._root = loader.get_single_node()
            self._inspect()
            self.data = loader.construct_document(self._root) if self._root else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            quote = (
                ' Put text that starts with {{ in "quotes".' if "unhashable" in str(error) else ""
            )
            raise InputError(f"{name}:{line}: this is not YAML: {error.problem}.{quote}") from None
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise InputError(f"{name}: this is not YAML: {error}") from None

    def locate(self, path: Sequence[str | int]) -> tuple[int, list[str]]:
        """The line of the deepest part of this path that exists, and the steps that led there."""
        node, line, steps = self._root, 1, []
        for index, step in enumerate(path):
            children = _children(node)
            # Pydantic names a union's member in the path, and that may also be one of its keys.
            is_kind = index + 1 < len(path) and isinstance(
                children.get(str(step), (0, None))[1], yaml.ScalarNode
            )
            if str(step) in children and not is_kind:
                line, node = children[str(step)]
                steps.append(str(step))
        return line, steps

    def _inspect(self) -> None:
        """Refuses a repeated key, which YAML would drop, and aliases that multiply without end."""
        pending, seen = [self._root], 0
        while pending:
            node, seen = pending.pop(), seen + 1
            if seen > MAX_VALUES:
                raise InputError(f"{self.name} holds over {MAX_VALUES:,} values.")
            if isinstance(node, yaml.MappingNode):
                keys = set()
                for key, _ in node.value:
                    if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                        if key.value in keys:
                            line = key.start_mark.line + 1
                            raise InputError(f'{self.name}:{line}: "{key.value}" is set twice.')
                        keys.add(key.value)
            pending.extend(child for _, child in _children(node).values())


def _children(node: yaml.Node | None) -> dict[str, tuple[int, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): (key.start_mark.line + 1, child) for key, child in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {str(n): (child.start_mark.line + 1, child) for n, child in enumerate(node.value)}
    return {}
