"""Finds an app's reply at its `output` path, in one JSON document or over a stream's events."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from regua.calls.base import CallError, TransientError
from regua.calls.failures import require_unbroken
from regua.common.replies import FILTERED, TRUNCATED, as_reply, finish_reason_in, unwrap
from regua.common.values import as_text, first_of
from regua.files.rows import dig
from regua.kinds.candidates.streams import Event

_SHORT = "the stream stopped short of its end"
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_IS_REASONING = re.compile(r"reason|think|thought")
_IS_NOT_SAID = re.compile(r"tool|function_call|input_json|status|progress|(?:^|[._-])ping|^log$")
_IS_ERROR = re.compile(r"(?:^|[._-])(?:error|failed|exception)$|^\w*error$|^abort$")
_IS_THE_END = re.compile(r"(?:^|[._-])(?:done|end|eof|closed?|completed?|finish(?:ed)?|stop)$")


@dataclass
class Found:
    """What stands at the path, and what a chat API puts beside it."""

    content: Any = None
    reasoning: str = ""
    refusal: str = ""
    tool_calls: list[Any] = field(default_factory=list)
    finish_reason: str | None = None
    first_chunk_ms: float | None = None

    @property
    def is_a_reply(self) -> bool:
        """A reply may hold no text and yet be no error: it was refused, filtered or cut off."""
        ended_early = self.finish_reason in (FILTERED, TRUNCATED)
        beside = self.reasoning or self.refusal or self.tool_calls or ended_early
        return self.content is not None or bool(beside)

    @property
    def reply(self) -> str:
        beside = {"refusal": self.refusal, "tool_calls": self.tool_calls}
        return as_reply(self.content, reasoning_content=self.reasoning, **beside) or ""


def in_document(document: Any, path: str) -> Found:
    steps = path.split(".")
    holders = [document, *(dig(document, ".".join(steps[:n])) for n in range(1, len(steps)))]
    found, parent = Found(dig(document, path)), holders[-1]
    found.finish_reason = next(filter(None, map(finish_reason_in, holders[::-1])), None)
    if steps[-1] == "text" and len(holders) > 1 and isinstance(parts := holders[-2], list):
        # The path names one content part, and reasoning may have taken its place.
        if unwrap(as_text(parts)).reasoning:
            found.content = parts
    elif isinstance(parent, dict):
        reasoning = first_of(parent, *(key for key in _REASONING_KEYS if key != steps[-1]))
        found.reasoning = reasoning if isinstance(reasoning, str) else ""
        if steps[-1] == "content":
            refusal, calls = parent.get("refusal"), parent.get("tool_calls")
            found.refusal = refusal if isinstance(refusal, str) else ""
            found.tool_calls = calls if isinstance(calls, list) else []
    return found


def in_stream(events: list[Event], path: str) -> Found:
    """Raises CallError for a stream that reports an error, or that stops short."""
    _require_whole(events)
    whole, said = Found(), list[Any]()
    calls: dict[Any, dict[str, Any]] = {}
    for event in events:
        if event.is_end:
            break
        found, kind = in_document(event.data, path), _kind(event)
        is_a_farewell = path == "data" and said and _IS_THE_END.search(kind)
        if is_a_farewell or dig(event.data, "choices.0.index") not in (None, 0):
            continue
        if isinstance(found.content, list | dict):
            parts = unwrap(as_text(found.content))
            if parts.text != as_text(found.content):
                found.content, found.reasoning = parts.text, parts.reasoning or ""
        whole.reasoning += found.reasoning
        whole.refusal += found.refusal
        whole.finish_reason = found.finish_reason or whole.finish_reason
        for call in found.tool_calls:
            _add_to_call(calls, call)
        if found.content is None or _IS_NOT_SAID.search(kind):
            continue
        if _IS_REASONING.search(kind):
            whole.reasoning += as_text(found.content)
        elif "refusal" in kind:
            whole.refusal += as_text(found.content)
        else:
            said.append(found.content)
            if found.content != "" and whole.first_chunk_ms is None:
                whole.first_chunk_ms = event.ms
    whole.content, whole.tool_calls = _joined(said, path) if said else None, list(calls.values())
    return whole


def require_an_answer(document: Any) -> None:
    """For a reply that is graded whole: a gateway may send a provider's error with status 200."""
    match document:
        case None:
            raise CallError("it gave no output", may_be_billed=True)
        case {"error": {"message": str()} as error} if error.keys() & {"type", "code", "status"}:
            raise CallError(f"the reply is an error: {as_text(document)}", may_be_billed=True)
    require_unbroken(unwrap(as_text(document)).finish_reason)


def last_at(events: list[Event], path: str) -> Any:
    return next((v for event in events[::-1] if (v := dig(event.data, path)) is not None), None)


def _kind(event: Event) -> str:
    named = first_of(event.data, "type", "event") if isinstance(event.data, dict) else None
    return (
        named if isinstance(named, str) and event.name in ("", "message") else event.name
    ).lower()


def _joined(chunks: list[Any], path: str) -> Any:
    """Most apps send what is new. Some send all so far each time, or all of it again at the end."""
    if isinstance(chunks[-1], list | dict):  # An object that is streamed is sent whole each time.
        return chunks[-1]
    texts = [text for text in map(as_text, chunks) if text]
    grows = all(later.startswith(earlier) for earlier, later in pairwise(texts))
    # A short chunk may begin the next one by chance, as 1 does 10.
    is_growing = grows and len(set(texts)) > (1 if len(texts[0] if texts else "") > 3 else 2)
    is_repeated = len(texts) > 2 and texts[-1] == "".join(texts[:-1])
    is_whole = is_repeated or (is_growing and "delta" not in path.split("."))
    return texts[-1] if is_whole else "".join(texts)


def _add_to_call(calls: dict[Any, dict[str, Any]], piece: Any) -> None:
    """OpenAI streams a call's arguments in pieces, under its index."""
    if not (isinstance(piece, dict) and isinstance(given := piece.get("function"), dict)):
        return
    empty = {"id": piece.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
    function = calls.setdefault(str(piece.get("index", len(calls))), empty)["function"]
    for key in function:
        function[key] += as_text(given.get(key) or "")


def _require_whole(events: list[Event]) -> None:
    for event in events:
        kind = _kind(event)
        reported = isinstance(event.data, dict) and event.data.get("error")
        if (reported or _IS_ERROR.search(kind)) and not _IS_NOT_SAID.search(kind):
            problem = f"the stream reported an error: {as_text(event.data)}"
            raise CallError(problem, may_be_billed=True, advice="its stream reported an error")
    if not events:
        raise TransientError("the stream held no event", may_be_billed=True)
    records = [event.data for event in events if isinstance(event.data, dict)]
    kinds, last = {_kind(event) for event in events}, records[-1] if records else {}
    choice = dig(last, "choices.0")
    # Only a protocol that marks its end can be known to have stopped short.
    has_no_end = (
        last.get("done") is False
        or (
            {"start", "text-delta"} <= kinds
            and "finish" not in kinds
            and not any(event.is_end for event in events)
        )
        or ("message_start" in kinds and "message_stop" not in kinds)
        or (
            "response.created" in kinds
            and not kinds & {"response.completed", "response.incomplete"}
        )
        or (
            isinstance(choice, dict)
            and "finish_reason" in choice
            and not any(finish_reason_in(dig(record, "choices.0")) for record in records)
        )
    )
    is_json = any(not event.is_broken and "data" not in event.data for event in events)
    if has_no_end or (is_json and any(event.is_broken for event in events)):
        raise TransientError(_SHORT, may_be_billed=True, advice=_SHORT)
