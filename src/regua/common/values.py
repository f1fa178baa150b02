"""How users' values become text, JSON and hashes."""

import ast
import hashlib
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, Self
from uuid import UUID


class SpelledFloat(float):
    """A number that remembers how it was written, so that `1.10` as text stays `1.10`."""

    spelling: str

    @classmethod
    def parse(cls, spelling: str) -> Self:
        number = cls(spelling)
        number.spelling = spelling
        return number


class SpelledInt(int):
    """The same for `007`."""

    spelling: str

    @classmethod
    def parse(cls, spelling: str) -> Self:
        number = cls(spelling)
        number.spelling = spelling
        return number


def _plain(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, UUID):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_writer = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)
_sorted_writer = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=_plain)
# Python and pandas write NaN for an empty value, although JSON has no such word.
_reader = json.JSONDecoder(parse_float=SpelledFloat.parse, parse_constant=lambda _: None)

_PYTHON_TEXTS = re.compile(r"""\s*[\[{][\s\[{(]*['"]""")
_ITEM_AND_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[}\]])(\s+(?=['"{\[]))?""")


def to_json(value: object) -> str:
    try:
        return _writer.encode(value)
    except ValueError:
        return _writer.encode(from_json(json.dumps(value, default=_plain)))


def to_sorted_json(value: object) -> str:
    return _sorted_writer.encode(value)


def from_json(text: str) -> Any:
    return _reader.decode(text)


def from_unambiguous_json(text: str) -> Any:
    """Refuses a key that is there twice, where JSON would keep the last in silence."""

    def once_each(members: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(members)) < len(members):
            raise ValueError("a key is repeated")
        return dict(members)

    return json.loads(text, object_pairs_hook=once_each, strict=False)


def as_text(value: object) -> str:
    """Text stays as it is, a number keeps its spelling, and anything else is JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, SpelledFloat | SpelledInt):
        return value.spelling
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return to_json(value)


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_structure(value: Any) -> Any:
    """Text that holds a JSON list or object becomes one: a sheet has no other way to say it."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return from_json(value)
        except (ValueError, RecursionError):
            return value
    return value


def read_structure(value: Any) -> Any:
    """Like `as_structure`, for a cell of a source: pandas writes a list as Python spells it."""
    structure = as_structure(value)
    if not (isinstance(structure, str) and _PYTHON_TEXTS.match(structure)):
        return structure
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an escape that Python does not know.
            # NumPy writes no commas, and Python would join neighbouring texts into one.
            spelled = _ITEM_AND_GAP.sub(lambda m: m[1] + "," * bool(m[2]), structure.strip())
            literal = from_json(to_json(ast.literal_eval(spelled)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return literal if isinstance(literal, list | dict) else value


def first_of(source: dict[str, Any], *keys: str) -> Any:
    return next((source[key] for key in keys if source.get(key) is not None), None)


def is_chat(value: object) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and isinstance(item.get("role"), str) for item in value)
    )


def as_chat(input: Any) -> list[Any]:
    return list(input) if is_chat(input) else [{"role": "user", "content": input}]


def as_input(value: Any) -> Any:
    """Like `as_structure`, but only chat messages count: other JSON is what the user typed."""
    if isinstance(value, str) and '"role"' in value and is_chat(messages := as_structure(value)):
        return messages
    return value


def message_text(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return "" if content is None else as_text(content)


def user_words(input: Any) -> str:
    """Text, or the user's turns of a conversation."""
    if not is_chat(input):
        return str(input)
    return " ".join(message_text(message) for message in input if message["role"] == "user")


def leaves(source: Any) -> Iterator[Any]:
    """Every key and every plain value, at any depth."""
    if isinstance(source, list | dict):
        for item in [*source, *source.values()] if isinstance(source, dict) else source:
            yield from leaves(item)
    else:
        yield source


def strings_in(source: Any) -> Iterator[str]:
    if isinstance(source, str):
        yield source
    elif isinstance(source, list | dict):
        for item in source.values() if isinstance(source, dict) else source:
            yield from strings_in(item)


def map_strings(source: Any, change: Callable[[str], str]) -> Any:
    if isinstance(source, dict):
        return {key: map_strings(item, change) for key, item in source.items()}
    if isinstance(source, list):
        return [map_strings(item, change) for item in source]
    return change(source) if isinstance(source, str) else source


def storable(text: str) -> str:
    """Half of an emoji, left by a system that cut text short, cannot be stored as UTF-8."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def digest(*parts: object, length: int = 16) -> str:
    """A hash of JSON values that does not depend on the order of their keys."""
    data = to_sorted_json(parts).encode("utf-8", "surrogatepass")
    return hashlib.sha256(data).hexdigest()[:length]


def stable_share(*parts: object) -> float:
    """A number in [0, 1) that is always the same for the same values."""
    return int(digest(*parts, length=13), 16) / (1 << 52)
