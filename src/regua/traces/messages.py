"""Reads chat messages as each provider and framework writes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from regua.values import as_structure, as_text, from_json, is_blank, strings_in

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_ROLES |= {"function": "tool"} | {role: role for role in ("user", "assistant", "system", "tool")}
_WRAPPERS = ("messages", "contents", "new_message", "choices", "candidates", "message")
_ASKED_AS = ("prompt", "input", "query", "question")
_ANSWERED_AS = ("output", "content", "text", "answer", "response", "completion")
_CALLS = ("tool_call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "function_call_output")
_TEXTS = (None, "text", "input_text", "output_text")


@dataclass
class ToolUse:
    """A call, its result, or both."""

    id: str | None
    name: str | None
    arguments: Any = None
    result: Any = None


@dataclass
class Message:
    role: str
    text: str = ""
    calls: list[ToolUse] = field(default_factory=list)
    results: list[ToolUse] = field(default_factory=list)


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
    return [Message("user", texts[0])] if len(texts) == 1 else []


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
    return [Message("assistant", as_text(structure))]


def _messages(value: Any) -> Iterator[Message]:
    if isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        if role := _ROLES.get(str(value.get("role") or value.get("type")).lower()):
            yield _message(role, value)
        elif value.get("type") in (*_CALLS, *_RESULTS):
            yield _message("assistant", {"content": [value]})
        elif "finish_reason" in value and isinstance(value.get("content"), dict):
            yield from _messages(value["content"])
        elif key := next((key for key in _WRAPPERS if value.get(key)), None):
            inner = as_structure(value[key])
            # Further choices are alternatives to the first, not what came after it.
            is_choice = key in ("choices", "candidates") and isinstance(inner, list)
            yield from _messages([inner[0].get("content", inner[0])] if is_choice else inner)


def _message(role: str, source: dict[str, Any]) -> Message:
    message, texts = Message(role), []
    body = source.get("parts") or source.get("content")
    for part in body if isinstance(body, list) else [body]:
        if not isinstance(part, dict):
            texts.append(part)
        elif call := _part(part, _CALLS, "function_call", "functionCall"):
            message.calls.append(_call(call))
        elif result := _part(part, _RESULTS, "function_response", "functionResponse"):
            given = _first(result, "response", "result", "output", "content")
            message.results.append(ToolUse(_call_id(result), result.get("name"), result=given))
        elif part.get("type") in _TEXTS and not part.get("thought"):
            texts.append(_first(part, "text", "content"))
    message.calls += [_call(call) for call in as_structure(source.get("tool_calls")) or []]
    message.text = "\n".join(as_text(text) for text in texts if not is_blank(text))
    if role == "tool" and not message.results:
        message.results = [ToolUse(_call_id(source), source.get("name"), result=message.text)]
    return message


def _part(part: dict[str, Any], types: tuple[str, ...], *keys: str) -> Any:
    """Most providers give a part a type; Google nests it under a key."""
    return part if part.get("type") in types else _first(part, *keys)


def _call(call: dict[str, Any]) -> ToolUse:
    function = call.get("function") or call
    arguments = decoded(_first(function, "arguments", "args", "input"))
    return ToolUse(_call_id(call), function.get("name"), arguments)


def _call_id(source: dict[str, Any]) -> Any:
    return _first(source, "call_id", "tool_call_id", "tool_use_id", "id")


def _first(source: dict[str, Any], *keys: str) -> Any:
    return next((source[key] for key in keys if source.get(key) is not None), None)
