"""Reads the stored replies of a run into the answers that are graded."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regua.common.replies import MAY_BE_WRAPPED, is_event_stream, read_reply
from regua.common.values import storable, to_json

_READ = ("reply", "output", "reasoning", "refusal", "transcript", "finish_reason", "error")


def read_response(response: dict[str, Any]) -> dict[str, Any]:
    """It may have been read before, perhaps by an older release."""
    if (reply := response.get("reply") or response.get("output")) is None:
        return response
    if is_event_stream(reply):
        problem = "its reply is the wire text of a stream; give the candidate an output path"
        return response | {"reply": reply, "output": None, "error": problem}
    reading = read_reply(reply)
    said = {"role": "assistant", "content": reading.text, "tool_calls": reading.tool_calls}
    read = {
        # A reply that only calls a tool has said nothing, and yet has answered.
        "output": "" if reading.text is None and reading.tool_calls else reading.text,
        "reasoning": reading.reasoning,
        "refusal": reading.refusal,
        "transcript": response.get("transcript")
        or (to_json([said]) if reading.tool_calls else None),
        "finish_reason": response.get("finish_reason") or reading.finish_reason,
    }
    read = {name: text and storable(text) for name, text in read.items()}
    return response | read | {"reply": None if reading.text == reply else reply}


def read_responses(responses: pa.Table) -> pa.Table:
    """The same for many. Most replies are plain text, and Arrow finds the others."""
    columns = {name: pa.chunked_array([pa.nulls(len(responses), pa.string())]) for name in _READ}
    columns |= {name: responses[name] for name in responses.column_names}
    replies = pc.coalesce(columns["reply"], columns["output"])
    wrapped = pc.match_substring_regex(replies, MAY_BE_WRAPPED).fill_null(False).combine_chunks()
    if pc.any(wrapped).as_py():
        rows = pa.table(columns).select(_READ).filter(wrapped).to_pylist()
        read = [read_response(row) for row in rows]
        for name in _READ:
            after = pa.array([row[name] for row in read], pa.string())
            columns[name] = pc.replace_with_mask(columns[name].combine_chunks(), wrapped, after)
    return pa.table(columns)
