"""Turns any reply into an answer, whether a model, a function, a URL or a recording gave it.

A reply is stored as it came and read here each time that it is graded, so a better reading needs
no call. When this module comes to read a reply differently, raise GRADING_REVISION.
"""

import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any

from regua.common.chats import api_call
from regua.common.messages import Message, message_of, read_message
from regua.common.reasoning import MAY_HOLD_A_TAG, split_reasoning
from regua.common.values import as_chat, as_structure, as_text, first_of, is_chat, message_text

TRUNCATED, FILTERED, BROKEN_OFF = "length", "content_filter", "error"
MAY_BE_WRAPPED = MAY_HOLD_A_TAG + r"|^\s*(\{|data:|event:|id:|retry:|:)"
"""A reply in which this pattern is not found is its own answer."""

_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_FINISH_REASONS = {
    "stop": "end_turn stop_sequence",
    TRUNCATED: "max_tokens max_output_tokens model_context_window_exceeded",
    FILTERED: "refusal safety recitation blocklist prohibited_content spii content_filtered "
    "guardrail_intervened",
    "tool_calls": "tool_use",
}
_AS_OPENAIS = {name: own for own, names in _FINISH_REASONS.items() for name in names.split()}
# A mapping with any other key is an app's own JSON, which a check may be reading.
_OF_A_MESSAGE = frozenset(
    """role content parts refusal reasoning reasoning_content reasoning_details thinking
    thinking_blocks reasoning_items tool_calls function_call annotations audio images id type name
    model status usage stop_reason stop_sequence stop_details container additional_kwargs
    response_metadata usage_metadata invalid_tool_calls example provider_specific_fields lc kwargs
    data phase context_management""".split()  # noqa: SIM905
)
_OF_A_PART = {"type", "text", "annotations", "citations", "logprobs", "cache_control", "index"}
_OF_A_PART |= {"id", "thought", "thoughtSignature", "thought_signature", "extras", "state"}
_TEXT_PARTS = ("text", "output_text")
_EVENT_FIELDS = ("data:", "event:", "id:", "retry:", ":")
_UNSEEN = set("\u115f\u1160\u2800\u3164\uffa0")


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply says."""

    text: str | None
    """What a user would read. A refusal is that too."""
    reasoning: str | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    finish_reason: str | None = None


def read_reply(reply: str | None) -> Reading:
    reading = unwrap(reply)
    if reading.text is None:
        return replace(reading, text=reading.refusal)
    text, tagged = split_reasoning(reading.text)
    reasoning = "\n\n".join(filter(None, (reading.reasoning, tagged))) or None
    is_refused = reading.refusal and says_nothing(text)
    return replace(reading, text=reading.refusal if is_refused else text, reasoning=reasoning)


def answer_text(reply: str | None) -> str:
    return read_reply(reply).text or ""


def unwrap(reply: str | None) -> Reading:
    """Takes a reply out of a provider's envelope or content parts, and leaves tags in its text."""
    structure = as_structure(reply)
    if not isinstance(structure, list | dict) or not (found := _message_in(structure)):
        return Reading(reply)
    message, finish_reason = found
    thinking = message.source.get("thinking")  # Ollama's name for it.
    return Reading(
        text=_joined(message),
        reasoning=message.reasoning or (thinking if isinstance(thinking, str) else None) or None,
        refusal=message.refusal or None,
        tool_calls=[api_call(c.id or f"call_{n}", c) for n, c in enumerate(message.calls, 1)],
        finish_reason=finish_reason,
    )


def as_reply(content: Any, **beside: Any) -> str | None:
    """A message's content with its `reasoning_content`, `refusal` or `tool_calls`, for storing."""
    if not any(beside.values()):
        return None if content is None else as_text(content)
    if content is not None and not _are_parts(content):
        content = as_text(content)
    given = {name: value for name, value in beside.items() if value}
    return as_text({"role": "assistant", "content": content} | given)


def as_model_reply(content: Any, **beside: Any) -> str | None:
    """A model's text is its answer. If it looks like an envelope, it is put in a real one."""
    if isinstance(content, str) and not any(beside.values()) and unwrap(content).text != content:
        return as_text({"role": "assistant", "content": content})
    return as_reply(content, **beside)


def finish_reason_in(source: Any) -> str | None:
    """In OpenAI's words, where it has one for it."""
    reason = first_of(source, *_FINISH_KEYS) if isinstance(source, dict) else None
    return _AS_OPENAIS.get(reason.lower(), reason.lower()) if isinstance(reason, str) else None


def is_event_stream(text: str) -> bool:
    """Whether it is the wire text of server-sent events. An answer may begin "data: 12 May" too."""
    if not text.lstrip().startswith(_EVENT_FIELDS):
        return False
    lines = text.replace("\r\n", "\n").split("\n")
    data = [line for line in lines if line.startswith("data:")]
    is_framed = lines[-2:] == ["", ""] or any(line[5:].lstrip().startswith('{"') for line in data)
    is_all_fields = all(not line or line.startswith(_EVENT_FIELDS) for line in lines)
    return bool(data) and is_all_fields and (is_framed or (len(data) > 1 and "" in lines[:-1]))


def says_nothing(text: str | None) -> bool:
    """Whether it is empty, or holds only spaces and characters that draw nothing."""
    return all(
        character in _UNSEEN
        or unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cc", "Cf", "Mn")
        for character in text or ""
    )


def _joined(message: Message) -> str | None:
    """Providers cut one sentence into several parts, around a citation, say."""
    texts = [part["text"] for part in message.parts if part["type"] == "text"]
    return "".join(texts) if texts else None


def _message_in(structure: Any) -> tuple[Message, str | None] | None:
    match structure:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            return message_of("assistant", message), finish_reason_in(choice)
        case {"object": "chat.completion", "choices": []}:
            return Message("assistant"), None
        case {"promptFeedback": {"blockReason": str()}}:
            return Message("assistant"), FILTERED
        case {"object": "text_completion", "choices": [{"text": str(text)} as choice, *_]}:
            return Message.saying("assistant", text), finish_reason_in(choice)
        case {"candidates": [dict(choice), *_]} if finish_reason_in(choice) or _has_parts(choice):
            content = choice.get("content")
            said = content if isinstance(content, dict) else {}
            return message_of("assistant", said), finish_reason_in(choice)
        case {"output": {"message": dict(message)}, "stopReason": _}:
            return message_of("assistant", message), finish_reason_in(structure)
        case {"object": "response", "output": list(items)}:
            details = structure.get("incomplete_details") or {}
            return _of_items(items), finish_reason_in({"stop_reason": details.get("reason")})
        case {"model": _, "done": bool(), "message": dict(message)}:
            return message_of("assistant", message), finish_reason_in(structure)
        case {"model": _, "done": bool(), "response": str(text)}:
            said = {"content": text, "thinking": structure.get("thinking")}
            return message_of("assistant", said), finish_reason_in(structure)
        case list() if _are_parts(structure):
            return _of_items(structure), None
        case [dict(only)]:
            return _message_in(only) if "role" in only else None
        case dict() if structure.keys() <= _OF_A_MESSAGE or _holds_reasoning(structure):
            read = read_message(structure)
            if read and read.role == "assistant":
                metadata = read.source.get("response_metadata")
                return read, finish_reason_in(structure) or finish_reason_in(metadata)
    return None


def _has_parts(choice: dict[str, Any]) -> bool:
    return isinstance(content := choice.get("content"), dict) and "parts" in content


def _holds_reasoning(source: dict[str, Any]) -> bool:
    return source.get("role") == "assistant" and bool(message_of("assistant", source).reasoning)


def _of_items(items: list[Any]) -> Message:
    """Content parts, or the Responses API's items, whose messages hold parts in turn."""
    parts: list[Any] = []
    for item in items:
        is_message = isinstance(item, dict) and item.get("type") == "message"
        content = item.get("content") if is_message else None
        parts += content if isinstance(content, list) else [content if is_message else item]
    return message_of("assistant", {"parts": parts})


def _are_parts(value: Any) -> bool:
    """A list of an app's own records, such as [{"text": "Ana", "label": "PERSON"}], is not."""
    if not (isinstance(value, list) and value and all(isinstance(p, dict | str) for p in value)):
        return False
    parts = [part for part in value if isinstance(part, dict)]
    message = _of_items(parts)
    is_marked = any(part.get("type") in ("thinking", "redacted_thinking") for part in parts)
    if is_marked or message.reasoning or message.refusal:
        return True
    kinds = {part.get("type") for part in parts if isinstance(part.get("type"), str)}
    if message.calls or "message" in kinds:  # Calls alone may be the very JSON that is checked.
        return bool(kinds.intersection(_TEXT_PARTS)) or any("role" in part for part in parts)
    return len(parts) == len(value) and all(
        part.get("type") in _TEXT_PARTS
        and isinstance(part.get("text"), str)
        and {key for key in part if part[key] is not None} <= _OF_A_PART
        for part in parts
    )


def replies_in(input: Any, transcript: Any) -> list[str]:
    """What the candidate said to the user in each turn. A transcript may begin with a prompt's
    examples and with the case's own history, and those replies are not the candidate's."""
    if not is_chat(transcript):
        return []
    asked = [message_text(m) for m in as_chat(input) if m["role"] == "user"]
    turns = [n for n, message in enumerate(transcript) if message["role"] == "user"]
    own = (n for n in turns[len(asked) - 1 :] if asked and asked[-1] in message_text(transcript[n]))
    said = (m for m in transcript[next(own, 0) :] if m["role"] == "assistant")
    texts = ((answer_text(message_text(message)), message) for message in said)
    return [text for text, message in texts if text or not message.get("tool_calls")]
