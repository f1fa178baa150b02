"""OpenTelemetry spans, with GenAI attributes old and new or OpenInference's."""

from collections.abc import Iterator
from typing import Any

from regua.files.traces.messages import decoded
from regua.files.traces.spans import Kind, Span, moment

_CONTAINERS = (
    "resourceSpans",
    "batches",
    "scopeSpans",
    "instrumentationLibrarySpans",
    "resource_spans",
    "scope_spans",
    "data",
    "spans",
)
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "tool": "tool",
    "execute_tool": "tool",
    "retriever": "retriever",
    "retrieval": "retriever",
    "evaluator": "grader",
    "guardrail": "grader",
    "embedding": "grader",
    "embeddings": "grader",
}
# In order of preference. The name of a flattened list stands for the list.
_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "events.input")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "events.output")
_OTHER_INPUTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
_OTHER_OUTPUTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "retrieval.documents",
    "gen_ai.retrieval.documents",
    "output.value",
)


def read_spans(record: dict[str, Any]) -> Iterator[Span]:
    """From OTLP JSON, Tempo's or Jaeger's export, or a flat span."""
    if nested := [record[key] for key in _CONTAINERS if isinstance(record.get(key), list)]:
        for item in nested[0]:
            yield from read_spans(item)
    elif record:
        yield _span(record)


def _span(record: dict[str, Any]) -> Span:
    ids = record | (record.get("context") or {})
    attributes = _attributes(record.get("attributes") or record.get("tags"))
    attributes = _of_events(record) | attributes
    named = (attributes.get(key) for key in ("openinference.span.kind", "gen_ai.operation.name"))
    request, reply = _find(attributes, _INPUTS), _find(attributes, _OUTPUTS)
    kind = next((_KINDS[key] for name in named if (key := str(name).lower()) in _KINDS), None)
    parent = _get(ids, "parentSpanId", "parent_span_id", "parent_id") or next(
        (reference["spanID"] for reference in record.get("references") or []), None
    )
    start = _get(record, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
    end = _get(record, "endTimeUnixNano", "end_time_unix_nano", "end_time")
    return Span(
        trace_id=_get(ids, "traceId", "trace_id", "traceID").lower(),
        id=_get(ids, "spanId", "span_id", "spanID").lower(),
        parent_id=parent.lower() if parent and parent.strip("0") else None,
        kind=kind or ("model" if request else "other"),
        name=_get(attributes, "gen_ai.tool.name", "tool.name")
        or _get(record, "name", "operationName")
        or "",
        start=moment(start),
        end=moment(start + record["duration"] if "operationName" in record else end),
        input=request or _find(attributes, _OTHER_INPUTS),
        output=reply or _find(attributes, _OTHER_OUTPUTS),
        call_id=attributes.get("gen_ai.tool.call.id"),
        facts={
            "user": _get(attributes, "user.id", "enduser.id"),
            "session": _get(attributes, "session.id", "gen_ai.conversation.id"),
            "metadata": decoded(attributes.get("metadata")),
            "attributes": attributes,
            **_scores(attributes),
        },
    )


def _get(source: dict[str, Any], *keys: str) -> Any:
    return next((source[key] for key in keys if source.get(key)), None)


def _attributes(listed: Any) -> dict[str, Any]:
    if isinstance(listed, list):
        return {item["key"]: _value(item.get("value")) for item in listed}
    return dict(decoded(listed) or {})


def _value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values", [])]
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"].get("values", []))
    return next(iter(value.values()), None)


def _of_events(record: dict[str, Any]) -> dict[str, Any]:
    """Some instrumentations put the messages on events, together or one on each."""
    found: dict[str, Any] = {"events.input": [], "events.output": [], "events.evaluations": {}}
    for event in _get(record, "events", "span_events") or []:
        name, attributes = _get(event, "name", "event_name"), _attributes(event.get("attributes"))
        match str(name).split("."):
            case ["gen_ai", role, "message"]:
                content = decoded(attributes.get("content"))
                content = content if isinstance(content, list) else attributes.get("content")
                found["events.input"].append(attributes | {"role": role, "content": content})
            case ["gen_ai", "choice"]:
                message = decoded(_get(attributes, "message", "content"))
                message = message if isinstance(message, dict) else {"content": message}
                found["events.output"].append({"role": "assistant"} | message)
            case ["gen_ai", "evaluation", "result"]:
                score = {key.rpartition(".")[2]: value for key, value in attributes.items()}
                found["events.evaluations"][score["name"]] = score.get("label", score.get("value"))
            case ["gen_ai", *_]:
                found |= attributes
    return found


def _find(attributes: dict[str, Any], names: tuple[str, ...]) -> Any:
    found = (attributes.get(name) or _unflattened(attributes, name) for name in names)
    return next((value for value in found if value), None)


def _unflattened(attributes: dict[str, Any], name: str) -> Any:
    """The list that `name.0.key`, `name.1.key` and so on spell out."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}.") and (steps := key[len(name) + 1 :].split("."))[0].isdigit():
            branch = tree
            for step in steps[:-1]:
                branch = branch.setdefault(step, {})
            branch[steps[-1]] = value
    return _tidied(tree)


def _tidied(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdigit() for key in tree):
        items = (tree[key] for key in sorted(tree, key=int))
        # OpenInference wraps each item in its kind: messages.0.message.role.
        return [_tidied(_unwrapped(item)) for item in items]
    return {"parts" if key == "contents" else key: _tidied(item) for key, item in tree.items()}


def _unwrapped(item: Any) -> Any:
    inner = next(iter(item.values())) if isinstance(item, dict) and len(item) == 1 else None
    return inner if isinstance(inner, dict) else item


def _scores(attributes: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Only what is marked as a person's can be a rating."""
    scores: dict[str, Any] = {}
    evaluations = dict(attributes["events.evaluations"])
    for scope in ("", "session.", "trace."):
        for name in ("evaluations", "annotations"):
            for note in _unflattened(attributes, scope + name):
                is_human = str(note.get("annotator_kind")).upper() == "HUMAN"
                value = note.get("label", note.get("score"))
                scores[note["name"]] = value if is_human else scores.get(note["name"])
                evaluations |= {} if is_human else {note["name"]: value}
    return {"scores": scores, "evaluations": evaluations}
