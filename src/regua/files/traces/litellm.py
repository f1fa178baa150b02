"""LiteLLM's logging payloads and spend logs. Each call is a trace of its own."""

import re
from collections.abc import Iterator
from typing import Any

from regua.common.values import strings_in
from regua.files.traces.messages import decoded
from regua.files.traces.spans import Span, moment

# The other calls are embeddings, reranking, moderation, speech, images and the like.
_CHAT_CALLS = re.compile("completion|messages|responses|generate_content|pass_?through")
_HEALTH_CHECK = "litellm-internal-health-check"


def read_spans(record: dict[str, Any]) -> Iterator[Span]:
    if isinstance(record.get("data"), list):
        for item in record["data"]:
            yield from read_spans(item)
        return
    call_id = str(record.get("request_id") or record["id"])
    is_chat = _CHAT_CALLS.search(record.get("call_type") or "completion")
    caller = [record.get(key) for key in ("request_tags", "api_key", "team_id", "metadata")]
    is_health_check = any(_HEALTH_CHECK in text for text in strings_in(caller))
    yield Span(
        trace_id=call_id,
        id=call_id,
        parent_id=None,
        kind="model" if is_chat and not is_health_check else "grader",
        name=record.get("model") or "",
        start=moment(record["startTime"]),
        end=None,
        input=decoded(record.get("messages")) or decoded(record.get("proxy_server_request")),
        output=None if record.get("status") == "failure" else record.get("response"),
        facts={
            "user": record.get("end_user") or record.get("user"),
            "session": record.get("session_id"),
            "metadata": decoded(record.get("metadata")),
            "tags": decoded(record.get("request_tags")),
            "model": record.get("model"),
        },
    )
