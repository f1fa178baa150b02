"""The duplicate key: which rows are the same case."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from regua.common.values import digest, is_chat, map_strings, message_text
from regua.suite.model import Dedupe


def fold(text: str) -> str:
    composed = unicodedata.normalize("NFC", text)
    return " ".join(unicodedata.normalize("NFC", composed.casefold()).split())


def case_id(input: Any, context: Any, dedupe: Dedupe, attachments: Sequence[str] = ()) -> str:
    if is_chat(input) and len(input) == 1 and input[0]["role"] == "user":
        # A lone user message is sent just as its text would be.
        input = message_text(input[0]) if isinstance(input[0].get("content"), str) else input
    key = [input, None if dedupe == "input" else context, *attachments]
    return "c_" + digest(key if dedupe == "exact" else map_strings(key, fold))
