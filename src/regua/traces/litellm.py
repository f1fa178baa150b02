"""LiteLLM's logging payloads and spend logs. Each call is a trace of its own."""

from collections.abc import Iterator
from typing import Any

from regua.traces.messages import decoded
from regua.traces.spans import Span, moment


def read_spans(record: dict[str, Any]) -> Iterator[Span]:
    if isinstance(record.get("data"), list):
        for item in record["data"]:
            yield from read_spans(item)
        return
    call_id = str(record.get("request_id") or record["id"])
    yield Span(
        trace_id=call_id,
        id=call_id,
        parent_id=None,
        kind="model",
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
