"""Templates, in which every value is escaped, and the ways that they show stored text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from regua.common import wording
from regua.common.attachments import REFERENCE, parts_in
from regua.common.figures import AtLeast, Change, Rate
from regua.common.values import as_input, as_structure, as_text, is_chat, message_text, strings_in

MAX_SHOWN_CHARS = 50_000
MAX_MESSAGES = 500
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,")


@dataclass(frozen=True)
class Bubble:
    role: str
    text: str
    calls: list[tuple[str, str]]
    """Each tool's name, and its arguments."""
    images: Sequence[str | None] = ()
    """Of each attachment: its data URL, if it is an image that holds its own data."""


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def _pretty(value: Any) -> str:
    """JSON is indented, and any other text stays as it is."""
    structure = as_structure(value)
    is_json = isinstance(structure, list | dict)
    return _cut(json.dumps(structure, indent=2, ensure_ascii=False) if is_json else as_text(value))


def _cut(text: str) -> str:
    if (over := len(text) - MAX_SHOWN_CHARS) <= 0:
        return text
    return f"{text[:MAX_SHOWN_CHARS]}\n… and {over:,} more characters, which regua sql shows."


def _messages(text: str) -> list[Bubble]:
    """Empty unless it is a conversation."""
    if not is_chat(chat := as_input(text)):
        return []
    shown = [
        Bubble(
            role=" · ".join(as_text(part) for part in (one["role"], one.get("name")) if part),
            text=(_pretty if one["role"] == "tool" else _cut)(message_text(one)),
            calls=[_call(call) for call in _listed(one.get("tool_calls"))],
            images=[_image(part) for part in parts_in([one])],
        )
        for one in chat[:MAX_MESSAGES]
    ]
    rest = Bubble("…", f"{len(chat) - MAX_MESSAGES:,} more messages, which regua sql shows.", [])
    return shown + [rest] * (len(chat) > MAX_MESSAGES)


def _image(part: dict[str, Any]) -> str | None:
    """An address is not loaded: that would tell its owner who reads the case."""
    return next((text for text in strings_in(part) if _IMAGE.match(text)), None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _call(call: Any) -> tuple[str, str]:
    function = call.get("function", call) if isinstance(call, dict) else call
    if not isinstance(function, dict) or "name" not in function:
        return "tool call", _pretty(call)
    return as_text(function["name"]), _pretty(function.get("arguments", ""))


def _preview(text: str | None, limit: int = 200) -> str:
    """Of a conversation, the last thing that the user said."""
    if is_chat(chat := as_input(text)):
        text = message_text(next((m for m in reversed(chat) if m["role"] == "user"), chat[-1]))
    return wording.shorten((text or "")[: 4 * limit], limit)


def _pairs(metadata: str | None) -> list[tuple[str, str]]:
    return [(key, value) for key, value in (as_structure(metadata) or {}).items() if value]


_templates = Environment(
    loader=PackageLoader("regua.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "pretty": _pretty,
    "cut": _cut,
    "messages": _messages,
    "preview": _preview,
    "pairs": _pairs,
    "attached": REFERENCE.findall,
    "number": "{:,}".format,
    "minute": "{:%Y-%m-%d %H:%M}".format,
}
_WORDING = ("percent", "span", "points_span", "p_text", "dollars", "count", "amount")
_WORDING_OF_MEASURES = ("figure", "figure_span", "traffic_note")
_templates.globals |= {name: getattr(wording, name) for name in (*_WORDING, *_WORDING_OF_MEASURES)}
_templates.globals |= {"Rate": Rate, "Change": Change, "AtLeast": AtLeast}
