"""Images, sound and files, as the content parts that OpenAI's chat API takes.

A stored attachment is named by a reference, which stands wherever its data URL would. Only a call
that is about to be sent gets the data.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from regua.common.values import digest, first_of, is_chat, strings_in

PDF = "application/pdf"
REFERENCE = re.compile(r"attachment:(?P<type>[a-z]+/[a-z]+);(?P<sha256>[0-9a-f]{64})")

_OPENAI_TYPES = ("image_url", "input_audio", "file", "video_url", "audio_url")
_TYPES = [*_OPENAI_TYPES, "image", "input_image", "document", "input_file", "audio", "video"]
_TYPES += ["uri", "blob", "media"]
# Google and Bedrock give a part no type, and nest it under one of these.
_KEYS = ("inlineData", "inline_data", "fileData", "file_data", "image", "document", "video")
_ADDRESSES = ("http://", "https://", "data:", "gs://", "s3://")


def is_attachment(part: dict[str, Any]) -> bool:
    return part["type"] in _TYPES if "type" in part else first_of(part, *_KEYS) is not None


def read_attachment(part: dict[str, Any]) -> dict[str, Any] | None:
    """None if it holds neither its data nor an address, as when a tracing tool took them out."""
    kind = part.get("type")
    found = _flattened(part)
    address = first_of(found, "url", "image_url", "image", "uri", "fileUri", "file_uri")
    address = address or first_of(found, "file_url", "file_data", "video_url", "audio_url")
    if isinstance(address, str) and not address.startswith(_ADDRESSES):
        return None
    if kind in _OPENAI_TYPES and part.get(kind):
        return {key: part[key] for key in part if key in ("type", kind)}
    if kind == "input_file" and (found.get("file_id") or found.get("file_data")):
        named = {key: found[key] for key in ("file_id", "filename", "file_data") if found.get(key)}
        return {"type": "file", "file": named}
    media_type = str(first_of(found, "media_type", "mime_type", "mimeType", "mediaType") or "")
    if "image" in part and found.get("format"):
        media_type = f"image/{found['format']}"
    data = first_of(found, "data", "base64", "bytes", "content")
    if media_type == "text/plain" and kind == "document" and isinstance(data, str):
        return {"type": "text", "text": data}
    if address is None and media_type and isinstance(data, str):
        address = f"data:{media_type};base64,{data}"
    if not isinstance(address, str):
        return None
    if "image" in f"{kind} {media_type} {found.get('modality')}":
        return {"type": "image_url", "image_url": {"url": address}}
    return {"type": "file", "file": {"file_data" if address[:5] == "data:" else "file_id": address}}


def _flattened(part: dict[str, Any]) -> dict[str, Any]:
    """Its plain values at any depth: providers agree on their names more than on their places."""
    found: dict[str, Any] = {}
    for key, value in part.items():
        found |= _flattened(value) if isinstance(value, dict) else {key: value}
    return found


def as_part(url: str) -> dict[str, Any]:
    """`url` is a reference or a data URL."""
    if url.partition(":")[2].startswith(PDF):
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def with_parts(content: Any, parts: Iterable[dict[str, Any]]) -> Any:
    """A message's content, followed by these."""
    if not (added := list(parts)):
        return content
    return [
        *(content if isinstance(content, list) else [{"type": "text", "text": content}]),
        *added,
    ]


def parts_in(chat: Any) -> Iterator[dict[str, Any]]:
    """The attachments that a chat holds in its own messages."""
    for message in chat if is_chat(chat) else ():
        if isinstance(content := message.get("content"), list):
            yield from (part for part in content if _is_openais(part))


def set_apart(chat: Any, parts: list[dict[str, Any]]) -> Any:
    """The chat with a numbered mark in the place of each attachment, which is added to `parts`."""

    def marked(part: Any) -> Any:
        if not _is_openais(part):
            return part
        parts.extend([part] * (part not in parts))
        return {"type": "text", "text": f"[attachment {parts.index(part) + 1}]"}

    if not any(parts_in(chat)):
        return chat
    return [
        m | {"content": [*map(marked, m["content"])]} if isinstance(m.get("content"), list) else m
        for m in chat
    ]


def identity_of(part: dict[str, Any]) -> str:
    """The same for the same data or address, whatever else the part says."""
    return digest(max(strings_in(part[part["type"]]), key=len, default=""))


def _is_openais(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _OPENAI_TYPES and part["type"] in part
