"""Reads one chat message, in any provider's or framework's layout."""

from dataclasses import dataclass, field
from typing import Any

from regua.common.attachments import is_attachment, read_attachment
from regua.common.values import as_text, first_of, is_blank, read_structure, strings_in

_SPEAKERS = {
    "user": "user human customer",
    "assistant": "assistant ai model gpt chatgpt bard bing bot chatbot agent",
    "system": "system developer",
    "tool": "tool function observation ipython function_response",
}
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names.split()}
BODY_KEYS = ("content", "parts", "value", "text", "message")
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call")
_RESULTS = (
    "tool_call_response",
    "tool-result",
    "tool_result",
    "function_call_output",
    "custom_tool_call_output",
)
_TEXTS = ("text", "input_text", "output_text")
_THOUGHTS = ("thinking", "reasoning", "redacted_thinking", "reasoning_content")
_NO_ATTACHMENT = "has an image or a file without its data or its URL"


@dataclass
class ToolUse:
    """A tool call, its result, or both."""

    id: str | None
    name: str | None
    arguments: Any = None
    result: Any = None


@dataclass
class Message:
    """One message of a chat, whatever layout it came in."""

    role: str
    source: dict[str, Any] = field(default_factory=dict)
    """The message as it came, out of any envelope."""
    parts: list[dict[str, Any]] = field(default_factory=list)
    """Its text and attachments, as OpenAI's content parts."""
    calls: list[ToolUse] = field(default_factory=list)
    results: list[ToolUse] = field(default_factory=list)
    reasoning: str = ""
    refusal: str = ""
    problem: str | None = None
    """Why some of it could not be read."""

    @classmethod
    def saying(cls, role: str, text: str) -> "Message":
        return cls(role, parts=[{"type": "text", "text": text}])

    @property
    def text(self) -> str:
        texts = (part["text"] for part in self.parts if part["type"] == "text")
        return "\n".join(text for text in texts if not is_blank(text))

    @property
    def content(self) -> Any:
        """Text, unless it has an attachment."""
        is_text = all(part["type"] == "text" for part in self.parts)
        return self.text or self.refusal if is_text else self.parts

    @property
    def is_users_turn(self) -> bool:
        return self.role == "user" and bool(self.content or self.problem)

    @property
    def as_reply(self) -> str | None:
        """What is stored as `output`. Reasoning and a refusal stay in it, apart from its text."""
        if not (self.reasoning or self.refusal):
            return self.text or None
        came = self.source.get("content")
        if isinstance(came, list) and not first_of(self.source, "reasoning_content", "refusal"):
            return as_text(came)
        beside = {"reasoning_content": self.reasoning, "refusal": self.refusal}
        reply = {"role": "assistant", "content": self.text or None}
        return as_text(reply | {key: text for key, text in beside.items() if text})


def read_message(item: Any) -> Message | None:
    """None if it is not a message of a known speaker."""
    source = _unwrapped(item)
    if not isinstance(source, dict):
        return None
    kind = source.get("type")
    speaker = str(first_of(source, "role", "from", "sender", "speaker", "author", "type")).lower()
    if role := _ROLES.get(speaker.removesuffix("chunk").removesuffix("message")):
        has_body = source.keys() & {*BODY_KEYS, "tool_calls", "function_call", "refusal"}
        return message_of(role, source) if has_body else None
    if kind in (*_CALLS, *_RESULTS, *_THOUGHTS):
        return message_of("tool" if kind in _RESULTS else "assistant", {"parts": [source]})
    if speaker in _CALLS and "value" in source:
        calls = read_structure(source["value"])
        calls = calls if isinstance(calls, list) else [calls]
        return message_of("assistant", {"parts": [], "tool_calls": calls})
    if str(kind).endswith("_call"):  # A tool that the provider ran itself, such as a web search.
        return Message("assistant")
    is_geminis = [key for key in source if source[key] is not None] == ["parts"]
    return message_of("user", source) if is_geminis else None


def _unwrapped(item: Any) -> Any:
    """LangChain's ways to write a message, and the objects that a Python source may give."""
    if hasattr(item, "model_dump"):
        item = item.model_dump(mode="json", exclude_none=True)
    match item:
        case [str(role), str(content)] if role in _ROLES:
            return {"role": role, "content": content}
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(members)}:
            return members | {"type": name}
        case {"type": str(name), "data": dict(members)} if "content" in members:
            return members | {"type": name}
    return item


def message_of(role: str, source: dict[str, Any]) -> Message:
    extra = source.get("additional_kwargs")
    given = (extra if isinstance(extra, dict) else {}) | {k: v for k, v in source.items() if v}
    message = Message(role, source)
    body = given.get("parts") or first_of(source, *BODY_KEYS)
    for part in body if isinstance(body, list) else [body]:
        if isinstance(part, dict):
            _add_part(message, part)
        elif part is not None:
            message.parts.append({"type": "text", "text": as_text(part)})
    listed = read_structure(given.get("tool_calls")) or [given.get("function_call")]
    # LangChain repeats a call that is among the parts.
    if not message.calls and isinstance(listed, list):
        message.calls = [_call(call) for call in listed if isinstance(call, dict)]
    message.reasoning += _words(first_of(given, "reasoning_content", "reasoning"))
    message.refusal += _words(given.get("refusal"))
    if role == "tool" and not message.results:
        result = as_text(body) if message.problem else message.text
        message.results = [ToolUse(_call_id(source), source.get("name"), result=result)]
    if role in ("assistant", "tool"):
        message.problem = None  # Providers add kinds of part, such as citations, to their replies.
    return message


def _add_part(message: Message, part: dict[str, Any]) -> None:
    is_whole_content = message.source.get("content") is part
    # Parquet, and an SDK's dump, give every part the keys of every kind.
    came, part = part, {key: value for key, value in part.items() if value is not None}
    kind = part.get("type")
    if call := _nested(part, _CALLS, "function_call", "functionCall", "toolUse"):
        message.calls.append(_call(call))
    elif result := _nested(part, _RESULTS, "function_response", "functionResponse", "toolResult"):
        given = first_of(result, "response", "result", "output", "content")
        if isinstance(given, list) and (inner := message_of("user", {"parts": given})).text:
            given = given if inner.problem else inner.text
        message.results.append(ToolUse(_call_id(result), result.get("name"), result=given))
    elif kind in _THOUGHTS or part.get("thought") or "reasoningContent" in part:
        thought = first_of(part, "thinking", "reasoning", "text", "content", "summary")
        message.reasoning += _words(thought or part.get("reasoningContent"))
    elif kind == "refusal":
        message.refusal += _words(first_of(part, "refusal", "content"))
    elif kind in (None, *_TEXTS) and (text := first_of(part, "text", "content")) is not None:
        message.parts.append({"type": "text", "text": as_text(text)})
    elif is_attachment(part):
        if attachment := read_attachment(part):
            message.parts.append(attachment)
        else:
            message.problem = _NO_ATTACHMENT
    elif is_whole_content:
        message.parts.append({"type": "text", "text": as_text(came)})
    elif kind not in _TEXTS:
        message.problem = "has a content part of a kind that no chat API takes"


def _nested(part: dict[str, Any], types: tuple[str, ...], *keys: str) -> Any:
    """Most providers give a part a type; Google and Bedrock nest it under a key."""
    inner = part if part.get("type") in types else first_of(part, *keys)
    return inner if isinstance(inner, dict) else None


def _words(value: Any) -> str:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("type", "signature")]
    return "\n".join(map(_words, value)) if isinstance(value, list) else "".join(strings_in(value))


def _call(call: dict[str, Any]) -> ToolUse:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first_of(function, "arguments", "args", "input")
    return ToolUse(_call_id(call), first_of(function, "name", "toolName"), arguments)


def _call_id(source: dict[str, Any]) -> Any:
    names = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
    return first_of(source, *names)
