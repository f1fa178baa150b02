"""Turns a chat in any provider's or framework's layout into the messages that a chat API takes.

It reads OpenAI's chat and Responses layouts, Anthropic's, Gemini's, Bedrock's, ShareGPT's,
LangChain's and OpenTelemetry's. What it writes is OpenAI's chat layout.
"""

from dataclasses import dataclass, field
from typing import Any

from regua.attachments import is_attachment, read_attachment
from regua.values import as_input, as_text, first_of, is_blank, is_chat, read_structure, strings_in

_SPEAKERS = {
    "user": "user human customer",
    "assistant": "assistant ai model gpt chatgpt bard bing bot chatbot agent",
    "system": "system developer",
    "tool": "tool function observation ipython function_response",
}
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names.split()}
_BODIES = ("content", "parts", "value", "text", "message")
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
_TURNS_UNDER = ("messages", "contents", "conversations", "conversation")
_SYSTEM_UNDER = ("system", "instructions", "systemInstruction", "system_instruction")
_OF_A_REQUEST = {*_TURNS_UNDER, *_SYSTEM_UNDER, "input", "id", "tools", "tool_choice", "stream"}
_OF_A_REQUEST |= {"temperature", "max_tokens", "generationConfig", "safetySettings"}
_NO_ATTACHMENT = "has an image or a file without its data or its URL"


class ChatError(ValueError):
    """A chat cannot be an input. The message follows the word "input", and quotes no text."""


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


@dataclass(frozen=True)
class Exchange:
    """A row's input, parted from the reply that it ended in, if it did."""

    input: Any
    reply: str | None = None
    transcript: list[Any] | None = None
    """The whole chat, if tools were called on the way to that reply."""


def read_input(value: Any) -> Exchange:
    """Anything that is not a chat stays as it is. Raises ChatError."""
    if (messages := _read_chat(value)) is None:
        return Exchange(as_input(value))
    end = len(messages)
    spoken = [m for m in messages if m.role != "system" and (m.role != "user" or _says(m))]
    if spoken and spoken[-1].role == "assistant":
        asking = [n for n, m in enumerate(messages) if m.is_users_turn]
        if not asking:
            raise ChatError("is a chat in which the user says nothing")
        end = asking[-1] + 1
        while messages[end].role == "system":
            end += 1
    if problem := next((m.problem for m in messages[:end] if m.problem), None):
        raise ChatError(problem)
    if not (asked := to_api(messages[:end])):
        raise ChatError("is a chat in which the user says nothing")
    after = messages[end:]
    used_tools = any(message.calls for message in after)
    return Exchange(asked, last_reply(after), to_api(messages) if used_tools else None)


def current_input(stored: Any) -> Any:
    """An input that an earlier release stored, as it is read today: text, or messages."""
    try:
        return read_input(stored).input
    except ChatError:
        return as_input(stored)


def read_transcript(value: Any) -> Any:
    """A list of roles and contents is kept whole. A chat in another layout becomes one."""
    structure = read_structure(value)
    if (messages := _read_chat(structure)) is None or any(m.problem for m in messages):
        return structure
    is_readable = is_chat(structure) and all(
        item["role"] == message.role and "parts" not in item
        for item, message in zip(structure, messages, strict=True)
    )
    return structure if is_readable else to_api(messages)


def last_reply(messages: list[Message]) -> str | None:
    """The last thing that the assistant said; failing that, the last thing that it thought."""
    replies = [message for message in messages[::-1] if message.role == "assistant"]
    said = (message for message in replies if message.text or message.refusal)
    thought = (message for message in replies[:1] if not message.calls)
    return next((message.as_reply for message in (*said, *thought)), None)


def reply_text(output: str) -> str:
    """A stored `output`, as an earlier turn of a conversation."""
    structure = read_structure(output)
    is_parts = isinstance(structure, list) and not is_chat(structure)
    message = read_message({"role": "assistant", "content": structure} if is_parts else structure)
    if message and message.role == "assistant" and (message.reasoning or message.refusal):
        return message.text or message.refusal
    return output


def read_message(item: Any) -> Message | None:
    """None if it is not a message of a known speaker."""
    source = _unwrapped(item)
    if not isinstance(source, dict):
        return None
    kind = source.get("type")
    speaker = str(first_of(source, "role", "from", "sender", "speaker", "author", "type")).lower()
    if role := _ROLES.get(speaker.removesuffix("chunk").removesuffix("message")):
        has_body = source.keys() & {*_BODIES, "tool_calls", "function_call", "refusal"}
        return _message(role, source) if has_body else None
    if kind in (*_CALLS, *_RESULTS, *_THOUGHTS):
        return _message("tool" if kind in _RESULTS else "assistant", {"parts": [source]})
    if speaker in _CALLS and "value" in source:
        calls = read_structure(source["value"])
        calls = calls if isinstance(calls, list) else [calls]
        return _message("assistant", {"parts": [], "tool_calls": calls})
    if str(kind).endswith("_call"):  # A tool that the provider ran itself, such as a web search.
        return Message("assistant")
    return _message("user", source) if source.keys() == {"parts"} else None


def to_api(messages: list[Message]) -> list[dict[str, Any]]:
    """Only what a chat API takes. A message that is already so comes out as it went in."""
    written: list[dict[str, Any]] = []
    waiting: list[ToolUse] = []
    n_calls = 0
    for message in messages:
        calls = []
        for call in message.calls:
            n_calls += 1
            waiting.append(ToolUse(call.id or f"call_{n_calls}", call.name))
            calls.append(api_call(waiting[-1].id, call))
        results = [api_result(_answered(r, waiting), r.result) for r in message.results]
        if _is_openais(message):
            written.append(_trimmed(message, calls, results))
        elif calls and not message.content and written and "tool_calls" in written[-1]:
            written[-1]["tool_calls"] += calls  # The Responses API lists each call apart.
        else:
            written += results
            if calls or (message.content and message.role != "tool"):
                own = {"role": message.role, "content": message.content or None}
                written.append(own | ({"tool_calls": calls} if calls else {}))
    return written


def api_call(call_id: str | None, call: ToolUse) -> dict[str, Any]:
    function = {"name": call.name, "arguments": as_text(call.arguments or {})}
    return {"id": call_id, "type": "function", "function": function}


def api_result(call_id: str | None, result: Any) -> dict[str, Any]:
    answers = {"tool_call_id": call_id} if call_id else {}
    return {"role": "tool", **answers, "content": as_text(result)}


def _read_chat(value: Any) -> list[Message] | None:
    """A list of messages, one alone, or a request that holds them beside its system prompt."""
    is_text, value = isinstance(value, str), read_structure(value)
    if isinstance(value, dict):
        # Text with other keys is an app's own JSON, and the app needs those too.
        is_request = not is_text or "model" in value or value.keys() <= _OF_A_REQUEST
        if message := read_message(value):
            # JSON such as {"type": "user", "text": "…"} is more likely what someone typed.
            return [message] if {"role", "content"} <= value.keys() else None
        if not is_request:
            return None
        turns = first_of(value, *_TURNS_UNDER)
        turns = value.get("input") if turns is None else turns
        if not isinstance(turns, list) or (messages := _read_chat(turns)) is None:
            return None
        system = first_of(value, *_SYSTEM_UNDER)
        system = system.get("parts") if isinstance(system, dict) else system
        return ([_message("system", {"parts": system})] if system else []) + messages
    if not isinstance(value, list | tuple) or not value:
        return None
    if len(value) == 1 and isinstance(value[0], list) and (batch := _read_chat(value[0])):
        return batch  # LangChain hands a model a batch of chats.
    read = [read_message(item) or _of_another_speaker(item) for item in value]
    return [message for message in read if message] if all(read) else None


def _of_another_speaker(item: Any) -> Message | None:
    if is_chat([item]) and "content" in item:
        return _message(item["role"], item)
    return None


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


def _message(role: str, source: dict[str, Any]) -> Message:
    extra = source.get("additional_kwargs")
    given = (extra if isinstance(extra, dict) else {}) | {k: v for k, v in source.items() if v}
    message = Message(role, source)
    body = given.get("parts") or first_of(source, *_BODIES)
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
    kind = part.get("type")
    if call := _nested(part, _CALLS, "function_call", "functionCall", "toolUse"):
        message.calls.append(_call(call))
    elif result := _nested(part, _RESULTS, "function_response", "functionResponse", "toolResult"):
        given = first_of(result, "response", "result", "output", "content")
        if isinstance(given, list) and (inner := _message("user", {"parts": given})).text:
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
    elif message.source.get("content") is part:
        message.parts.append({"type": "text", "text": as_text(part)})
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


def _says(message: Message) -> bool:
    return message.is_users_turn or bool(message.results)


def _answered(result: ToolUse, waiting: list[ToolUse]) -> str | None:
    """The id of a result's call. Gemini and ShareGPT give none."""
    fitting = [c for c in waiting if c.id == result.id] or [
        call for call in waiting if result.name in (None, call.name)
    ]
    if not fitting:
        return result.id
    waiting.remove(fitting[0])
    return fitting[0].id


def _is_openais(message: Message) -> bool:
    """Whether it is in OpenAI's chat layout, but for keys that the API does not take."""
    source, content = message.source, message.source.get("content")
    is_its_role = source.get("role") in (message.role, "developer", "function")
    if not is_its_role or any(source.get(key) for key in _BODIES[1:] if not content):
        return False
    if isinstance(content, list):
        kinds = [part.get("type") if isinstance(part, dict) else None for part in content]
        return kinds == [part["type"] for part in message.parts]
    return isinstance(content, str) or (content is None and bool(message.calls))


def _trimmed(message: Message, calls: list[Any], results: list[Any]) -> dict[str, Any]:
    """Its keys keep their order, so that the same chat is always the same request."""
    source = message.source
    taken: dict[str, Any] = {key: source[key] for key in ("role", "content") if key in source}
    taken |= {key: source[key] for key in ("name", "function_call") if source.get(key)}
    if isinstance(source.get("content"), list):
        taken["content"] = _in_order(message.parts, source["content"])
    if calls and source.get("tool_calls"):
        taken["tool_calls"] = _in_order(calls, source["tool_calls"])
    if source["role"] == "tool" and "tool_call_id" in results[0]:
        taken["tool_call_id"] = results[0]["tool_call_id"]
    return {key: taken[key] for key in (*source, *taken) if key in taken}


def _in_order(written: list[Any], came: Any) -> list[Any]:
    return list(came) if written == came else written
