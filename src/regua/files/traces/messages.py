"""Finds the request and the reply in what a span logged."""

from collections.abc import Iterator
from typing import Any

from regua.common.messages import Message, read_message
from regua.common.messages import ToolUse as ToolUse
from regua.common.values import as_structure, as_text, from_json, is_blank, strings_in

_WRAPPERS = (
    "messages",
    "contents",
    "new_message",
    "choices",
    "candidates",
    "generations",
    "message",
)
_PART_TYPES = ("text", "image_url", "image", "input_text", "input_image", "file", "document")
_ASKED_AS = ("prompt", "input", "query", "question")
_ANSWERED_AS = ("output", "content", "text", "answer", "response", "completion")


def decoded(value: Any) -> Any:
    """Exports hold JSON as text, sometimes twice over."""
    if isinstance(value, str) and value.startswith('"'):
        try:
            value = from_json(value)
        except ValueError:
            return value
    return as_structure(value)


def read_messages(value: Any) -> list[Message]:
    return list(_messages(decoded(value)))


def asked(value: Any) -> list[Message]:
    """The messages of a request. None, if it is not clear what the user said."""
    value = decoded(value)
    if messages := list(_messages(value)):
        return messages
    if isinstance(value, dict):
        for key in _ASKED_AS:
            if messages := asked(value.get(key)):
                return messages
    # A traced function's arguments, of which only one is text.
    texts = [text for text in strings_in(value) if not is_blank(text)]
    return [Message.saying("user", texts[0])] if len(texts) == 1 else []


def answered(value: Any) -> list[Message]:
    """The messages of a reply. JSON of no known shape is the answer itself."""
    structure = decoded(value)
    if messages := list(_messages(structure)):
        return messages
    if isinstance(structure, dict):
        if structure.get("object") == "response" or isinstance(structure.get("content"), dict):
            return list(_messages(structure.get("output") or structure.get("content")))
        if len(structure) == 1 and next(iter(structure)) in _ANSWERED_AS:
            return answered(*structure.values())
    if is_blank(structure) or structure in ({}, []):
        return []
    return [Message.saying("assistant", as_text(structure))]


def _messages(value: Any) -> Iterator[Message]:
    if message := read_message(_with_parts(value)):
        for call in message.calls:
            call.arguments = decoded(call.arguments)
        yield message
    elif isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        if "lc" in value:
            yield from _messages(value.get("kwargs"))
        elif "finish_reason" in value and isinstance(value.get("content"), dict):
            yield from _messages(value["content"])
        elif key := next((key for key in _WRAPPERS if value.get(key)), None):
            inner = as_structure(value[key])
            is_choice = key in ("choices", "candidates", "generations")
            yield from _first_choice(inner) if is_choice else _messages(inner)


def _with_parts(message: Any) -> Any:
    """An attribute cannot hold a list of content parts, so some tools write it as JSON text."""
    if isinstance(message, dict) and isinstance(
        parts := as_structure(message.get("content")), list
    ):
        kinds = [part.get("type") if isinstance(part, dict) else None for part in parts]
        if kinds and all(kind in _PART_TYPES for kind in kinds):
            return message | {"content": parts}
    return message


def _first_choice(choice: Any) -> list[Message]:
    """Further choices are alternatives to the first, not what came after it."""
    while isinstance(choice, list) and choice:
        choice = choice[0]
    if not isinstance(choice, dict):
        return []
    if messages := list(_messages(choice)) or list(_messages(choice.get("content"))):
        return messages
    return [Message.saying("assistant", as_text(choice["text"]))] if choice.get("text") else []
