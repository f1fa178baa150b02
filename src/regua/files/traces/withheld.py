"""What tracing tools log in place of text that they hid or cut short."""

from typing import Any

from regua.common.values import strings_in
from regua.files.rows import BadValueError

_HIDDEN_BY_LITELLM = "was hidden by LiteLLM's turn_off_message_logging"
_MARKS = {
    "litellm_truncated": "was cut short by LiteLLM; raise its MAX_STRING_LENGTH_PROMPT_IN_DB",
    "...truncated by litellm": "was cut short by LiteLLM; log with a callback that takes it whole",
    "redacted-by-litellm": _HIDDEN_BY_LITELLM,
    "redacted by litellm. '": _HIDDEN_BY_LITELLM,
    "__REDACTED__": "was hidden by OPENINFERENCE_HIDE_INPUTS, _HIDE_OUTPUTS or a setting like them",
    "<truncated due to size exceeding limit>": "was over Langfuse's limit on the size of an event",
    "<fully masked due to failed mask function>": "was hidden when Langfuse's mask function failed",
}


def require_whole(**fields: Any) -> None:
    """Such a mark is nothing that a user said or read."""
    for name, value in fields.items():
        for text in strings_in(value):
            if reason := next((_MARKS[mark] for mark in _MARKS if mark in text), None):
                raise BadValueError(f"{name} {reason}")
