"""Images, sound and files in a chat, as the content parts that OpenAI's chat API takes."""

from typing import Any

from regua.common.values import first_of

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
