"""The order of a mapping's keys, which `digest` ignores and a model or an app can read."""

from collections.abc import Iterator, Sequence
from typing import Any

_OF_MESSAGES = ("role", "content")
_OF_SCHEMAS = ["type", "description", "enum", "items", "properties", "required"]
_OF_SCHEMAS += ["additionalProperties"]
_PUT_IN_THE_PROMPT = ("documents", "chat_template_kwargs")


def key_order(value: Any) -> list[Any]:
    """What to hash beside a value so that the order of its keys counts.

    It is empty if every mapping is in its usual order: alphabetical, but for a chat message's role
    and content, and a JSON schema's keywords. Stored keys depend on what is usual.
    """
    orders = [list(map(str, mapping)) for mapping in _mappings(value)]
    usual = [_usual_order(mapping) for mapping in _mappings(value)]
    return [] if orders == usual else [orders]


def read_by_model(params: Any) -> Iterator[Any]:
    """The parts of a model's params that reach it as text: JSON schemas, and documents."""
    if isinstance(params, list):
        for item in params:
            yield from read_by_model(item)
    elif isinstance(params, dict) and ("properties" in params or "$defs" in params):
        yield params
    elif isinstance(params, dict):
        for name in sorted(params):
            yield from [params[name]] if name in _PUT_IN_THE_PROMPT else read_by_model(params[name])


def _usual_order(mapping: dict[Any, Any]) -> list[str]:
    first: Sequence[str] = ()
    if "role" in mapping and "content" in mapping:
        first = _OF_MESSAGES
    elif mapping.get("type") in ("object", "array", "string", "number", "integer", "boolean"):
        first = _OF_SCHEMAS
    return [key for key in first if key in mapping] + sorted(map(str, mapping.keys() - {*first}))


def _mappings(value: Any) -> Iterator[dict[Any, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _mappings(item)
