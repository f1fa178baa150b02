"""Reads the events of a streamed reply: server-sent events, or JSON lines."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from regua.common.replies import is_event_stream
from regua.common.values import as_structure, from_json

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\n|\r|\Z)")
_JSON_LINES = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json")
_VERCELS_LINE = re.compile(r"([0-9a-k]):(.*)", re.DOTALL)
_VERCELS_PARTS = {"0": "text", "g": "reasoning", "3": "error", "d": "finish"}
_END = "[DONE]"


@dataclass(frozen=True, slots=True)
class Event:
    """One server-sent event, or one JSON line."""

    name: str
    data: Any
    """A mapping or a list. Any other data stands under the key `data`."""
    ms: float
    """From the request to its arrival."""
    text: str
    """The data as it came."""
    is_broken: bool = False
    """Whether it began as JSON, and did not end as it."""

    @property
    def is_end(self) -> bool:
        return bool(self.data == {"data": _END})


@dataclass
class Body:
    """A reply's bytes, and when each piece of them arrived."""

    data: bytearray = field(default_factory=bytearray)
    _ends: list[int] = field(default_factory=list)
    _times: list[float] = field(default_factory=list)

    def add(self, piece: bytes, ms: float) -> None:
        self.data += piece
        self._ends.append(len(self.data))
        self._times.append(ms)

    @property
    def has_ended(self) -> bool:
        """Some servers keep the connection open after their last event."""
        return self.data[-24:].rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))

    def lines(self) -> Iterator[tuple[str, float]]:
        """A stream is always UTF-8, and a piece may end within a character."""
        for line in _LINE.finditer(self.data):
            piece = min(bisect_left(self._ends, line.end(1)), len(self._times) - 1)
            yield line[1].decode("utf-8-sig", "replace"), self._times[piece]


def events_of(body: Body, text: str, headers: Mapping[str, str]) -> list[Event] | None:
    """None if the reply is not a stream. Many apps send one under the wrong content type."""
    kind = headers.get("Content-Type", "").lower()
    if "event-stream" in kind or is_event_stream(text):
        return _with_plain_text_kept(list(_server_sent(body))) if body.data else []
    if not body.data:
        return None
    if "x-vercel-ai-data-stream" in headers:
        return [_vercels(line, ms) for line, ms in body.lines() if line]
    if not _JSON_LINES.search(kind):
        is_chunked = "chunked" in headers.get("Transfer-Encoding", "")
        first, _, rest = text.strip().partition("\n")
        is_lines = isinstance(as_structure(first), dict) and rest.lstrip().startswith("{")
        if not (is_lines and (is_chunked or "json" in kind)):
            return None
    lines = ((line.strip().lstrip("\x1e"), ms) for line, ms in body.lines())
    return [_event("", line, ms) for line, ms in lines if line]


def _server_sent(body: Body) -> Iterator[Event]:
    name, data = "", list[tuple[str, float]]()
    for line, ms in (*body.lines(), ("", 0.0)):
        field, _, value = line.partition(":")
        if field == "data":
            data.append((value.removeprefix(" "), ms))
        elif field == "event":
            name = value.strip()
        elif not line:
            event = _event(name, "\n".join(text for text, _ in data), data[-1][1] if data else ms)
            if event.is_broken and len(data) > 1:  # The server left out the blank lines.
                yield from (_event(name, *each) for each in data)
            elif data or name:
                yield event
            name, data = "", []


def _with_plain_text_kept(events: list[Event]) -> list[Event]:
    """Among chunks of plain text, `{}` and `"hi"` are text too, and not JSON."""

    def is_plain(event: Event) -> bool:
        return event.data == {"data": event.text} and not (event.is_broken or event.is_end)

    unnamed = [event for event in events if event.name in ("", "message")]
    # The last may be a word that ends a stream of JSON.
    if not any(is_plain(event) and event.text for event in unnamed[:-1]):
        return events
    return [
        replace(event, data={"data": event.text})
        if event.text.lstrip().startswith(('"', "{}"))
        else event
        for event in events
    ]


def _event(name: str, text: str, ms: float) -> Event:
    if isinstance(structure := as_structure(text), dict):
        return Event(name, structure, ms, text)
    if isinstance(structure, list) and any(isinstance(item, dict) for item in structure):
        return Event(name, structure, ms, text)
    match as_structure(f"[{text}]"):
        case [str(quoted)]:
            return Event(name, {"data": quoted}, ms, text)
    return Event(name, {"data": text}, ms, text, is_broken=text.lstrip().startswith('{"'))


def _vercels(line: str, ms: float) -> Event:
    """The AI SDK's data stream, whose text is read at the path `text`."""
    try:
        code, value = _VERCELS_LINE.fullmatch(line).groups()  # type: ignore[union-attr]
        name, data = _VERCELS_PARTS.get(code, code), from_json(value)
    except (AttributeError, ValueError):
        return Event("", {"data": line}, ms, line, is_broken=True)
    return Event("", data if name == "finish" else {name: data}, ms, line)
