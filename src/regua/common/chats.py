"""Turns a chat in any provider's or framework's layout into the messages that a chat API takes.

It reads OpenAI's chat and Responses layouts, Anthropic's, Gemini's, Bedrock's, ShareGPT's,
LangChain's and OpenTelemetry's. What it writes is OpenAI's chat layout.
"""

import ast
import re
from dataclasses import dataclass
from typing import Any

from regua.common.messages import BODY_KEYS, Message, ToolUse, message_of, read_message
from regua.common.values import as_input, as_text, first_of, is_chat, read_structure

_TURNS_UNDER = ("messages", "contents", "conversations", "conversation")
_SYSTEM_UNDER = ("system", "instructions", "systemInstruction", "system_instruction")
_OF_A_REQUEST = {*_TURNS_UNDER, *_SYSTEM_UNDER, "input", "id", "tools", "tool_choice", "stream"}
_OF_A_REQUEST |= {"temperature", "max_tokens", "generationConfig", "safetySettings"}
_API_ROLES = ("system", "user", "assistant", "tool")
_LANGCHAINS = re.compile(r"\s*\[(?:System|Human|AI)Message\(content=.*\)\]\s*", re.DOTALL)


class ChatError(ValueError):
    """A chat cannot be an input. The message follows the word "input", and quotes no text."""


@dataclass(frozen=True)
class Exchange:
    """A row's input, parted from the reply that it ended in, if it did."""

    input: Any
    reply: str | None = None
    transcript: list[Any] | None = None
    """The whole chat, if tools were called on the way to that reply."""


def read_input(value: Any) -> Exchange:
    """Anything that is not a chat stays as it is. Raises ChatError."""
    is_printed = isinstance(value, str) and _LANGCHAINS.fullmatch(value)
    if (messages := _read_chat(_printed_by_langchain(value) if is_printed else value)) is None:
        return Exchange(as_input(value))
    messages = _with_the_last_speaker_known(messages)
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
        return ([message_of("system", {"parts": system})] if system else []) + messages
    if not isinstance(value, list | tuple) or not value:
        return None
    if len(value) == 1 and isinstance(value[0], list) and (batch := _read_chat(value[0])):
        return batch  # LangChain hands a model a batch of chats.
    read = [read_message(item) or _of_another_speaker(item) for item in value]
    return [message for message in read if message] if all(read) else None


def _with_the_last_speaker_known(messages: list[Message]) -> list[Message]:
    """Whoever speaks after the user's last turn is replying, under whatever name."""
    asking = [n for n, message in enumerate(messages) if message.is_users_turn]
    strangers = [n for n, message in enumerate(messages) if message.role not in _API_ROLES]
    if asking:
        replies = {n: message_of("assistant", messages[n].source) for n in strangers}
        return [replies.get(n, m) if n > asking[-1] else m for n, m in enumerate(messages)]
    if strangers and messages[strangers[0]].role != messages[strangers[-1]].role:
        raise ChatError("is a chat that may end in its reply; call its speakers user and assistant")
    return messages


def _printed_by_langchain(text: str) -> list[dict[str, Any]]:
    """Its objects as Python prints them, which is how pandas writes them to a CSV file."""
    try:
        calls: Any = ast.parse(text.strip(), mode="eval").body
        return [
            {"type": call.func.id} | {one.arg: ast.literal_eval(one.value) for one in call.keywords}
            for call in calls.elts
        ]
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        raise ChatError("is a printed LangChain chat that cannot be read; export JSON") from None


def _of_another_speaker(item: Any) -> Message | None:
    if is_chat([item]) and "content" in item:
        return message_of(item["role"], item)
    return None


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
    if not is_its_role or any(source.get(key) for key in BODY_KEYS[1:] if not content):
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
