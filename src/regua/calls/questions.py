"""How code that needs a model's reply asks for it, without making the call itself."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from regua.calls.base import Endpoint
from regua.common.attachments import as_part, set_apart, with_parts
from regua.common.values import as_text, digest, from_unambiguous_json

ATTEMPTS = 3
T = TypeVar("T")
# Looser than CommonMark, as models are: a fence may open after a sentence, or close after the code.
_FENCED = re.compile(
    r"(?P<fence>(?<!`)`{3,}+|(?<!~)~{3,}+)(?:[ \t]*+[\w+-]*+[ \t]*+\r?\n|(?:json|sql)\b)?"
    r"(?P<code>.*?)(?:\n[ \t]*+(?P=fence)|(?P=fence)(?=[ \t.]*+\r?$)|(?P<cut_off>\Z))",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_OBJECT = re.compile(r'\{\s*"')


@dataclass(frozen=True)
class Question:
    """One request to a judge, an embedder or another helper model."""

    model: Endpoint
    request: Any
    is_usable: Callable[[str], bool] | None = None
    """A stored reply that fails this is asked for again."""


Ask = Callable[[Question], str]
"""Gives the reply's text, or raises NoReplyError."""


class NoReplyError(Exception):
    """The call failed, has not been made yet, or gave nothing that can be used."""


def never_asked(question: Question) -> str:
    raise NoReplyError("it calls a model, and none may be called here")


def fenced_block(text: str) -> str | None:
    """What is in the text's Markdown code block, if it has exactly one."""
    blocks = list(islice(_FENCED.finditer(text), 2))
    is_one = len(blocks) == 1 and blocks[0]["cut_off"] is None
    return blocks[0]["code"].strip() if is_one else None


def unfenced(text: str) -> str:
    """Models often put code or JSON in a fenced block, with a sentence before or after it."""
    return fenced_block(text) or text.strip()


def _object_in(text: str) -> Any:
    """A block beside another object is not read: it may only quote the answer being judged."""
    is_alone = not _OBJECT.search(_FENCED.sub("", text))
    try:
        return from_unambiguous_json(unfenced(text) if is_alone else text)
    except (ValueError, RecursionError):
        return None


def ask_typed(
    ask: Ask, model: Endpoint, messages: list[Any], read: Callable[[dict[str, Any]], T | None]
) -> T:
    """The reply must be one JSON object that `read` accepts. If not, the model is told so."""

    def parse(text: str) -> T | None:
        reply = _object_in(text)
        return read(reply) if isinstance(reply, dict) else None

    for attempt in range(1, ATTEMPTS + 1):
        # The last bad reply is not kept for good, or its trial could never be resolved.
        is_usable = (lambda text: parse(text) is not None) if attempt == ATTEMPTS else None
        text = ask(Question(model, messages, is_usable))
        if (value := parse(text)) is not None:
            return value
        complaint = (
            "That was not the JSON object that I asked for. Reply with it, and nothing else."
        )
        said = {"role": "assistant", "content": text[:2000] or "(nothing)"}
        messages = [*messages, said, {"role": "user", "content": complaint}]
    raise NoReplyError(f"no usable reply in {ATTEMPTS} attempts. The last was: {text[:1500]}")


def as_data(**parts: Any) -> str:
    """Each part between tags that hold a hash of them all, so that no text can close its own."""
    texts = {name: as_text(part) for name, part in parts.items() if part is not None}
    mark = digest(texts, length=8)
    return "\n\n".join(f"<{n}-{mark}>\n{text}\n</{n}-{mark}>" for n, text in texts.items())


def as_material(attachments: Sequence[str] = (), /, **parts: Any) -> Any:
    """A judge's message: `as_data`, and then the attachments, those inside chats too."""
    apart = [*map(as_part, attachments)]
    return with_parts(
        as_data(**{name: set_apart(part, apart) for name, part in parts.items()}), apart
    )


def object_format(name: str, **properties: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's response_format for an object that has just these properties."""
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    described = {"name": name, "strict": True, "schema": schema | {"additionalProperties": False}}
    return {"type": "json_schema", "json_schema": described}
