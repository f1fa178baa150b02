"""Langfuse's traces, observations and scores, from its API or any of its exports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from regua.files.traces.messages import decoded
from regua.files.traces.spans import Kind, Span, moment

_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
    "EVALUATOR": "grader",
    "GUARDRAIL": "grader",
    "EMBEDDING": "grader",
}


class _Record(dict[str, Any]):
    """The API writes traceId, and the export to a bucket trace_id."""

    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__({key.replace("_", "").lower(): value for key, value in record.items()})


class Scores:
    """The latest score of each name, by the trace or the session that it is about."""

    def __init__(self, records: Iterable[dict[str, Any]] = ()) -> None:
        self._latest: dict[tuple[str, str], dict[tuple[str, str], tuple[float, Any]]]
        self._latest = defaultdict(dict)
        for record in records:
            self.add(record)

    def add(self, record: dict[str, Any]) -> tuple[str, str] | None:
        """Returns what it is about, if a person gave it."""
        score = _Record(record)
        subject = _Record(score.get("subject") or {})
        about = {subject.get("kind", "") + "id": subject.get("id")} | subject | score
        kind = "trace" if about.get("traceid") else "session"
        if not (key := about.get(f"{kind}id")):
            return None
        group = "evaluations" if str(score.get("source")).upper() == "EVAL" else "scores"
        time = moment(score.get("timestamp"))
        entry = (time.timestamp() if time else 0, _value(score))
        latest = self._latest[kind, key]
        if entry[0] >= latest.get((group, score["name"]), entry)[0]:
            latest[group, score["name"]] = entry
        return (kind, key) if group == "scores" else None

    def facts(self, trace: str, session: str | None = None) -> dict[str, dict[str, Any]]:
        given = self._latest.get(("session", session or ""), {}) | self._latest.get(
            ("trace", trace), {}
        )
        found: dict[str, dict[str, Any]] = {"scores": {}, "evaluations": {}}
        for (group, name), (_, value) in given.items():
            found[group][name] = value
            found["scores"].setdefault(name, None)
        return found


def _value(score: _Record) -> Any:
    value, kind = score.get("value"), score.get("datatype")
    if kind == "BOOLEAN":
        return str(value).lower() in ("1", "1.0", "true")
    # A category's number is 0 unless it has a configuration.
    return value if kind == "NUMERIC" else score.get("stringvalue") or value


def read_spans(record: dict[str, Any]) -> Iterator[Span]:
    """From a trace's download, a page of the API, or a row of traces or of observations."""
    if isinstance(record.get("data"), list):
        for item in record["data"]:
            yield from read_spans(item)
    elif "traceid" in (fields := _Record(record)) and fields.get("type"):
        yield _observation(fields)
    else:
        trace = _Record(record.get("trace") or record)
        yield _trace(trace, {} if "trace" in record else record)
        for observation in decoded(record.get("observations") or trace.get("observations")) or []:
            if isinstance(observation, dict):
                yield _observation(_Record(observation) | {"traceid": trace["id"]})


def _trace(trace: _Record, columns: dict[str, Any]) -> Span:
    given = decoded(trace.get("scores")) or []
    scores = Scores(s | {"traceId": trace["id"]} for s in given if isinstance(s, dict))
    return Span(
        trace_id=trace["id"],
        id="",
        parent_id=None,
        kind="trace",
        name=trace.get("name") or "",
        start=moment(trace["timestamp"]),
        end=None,
        input=trace.get("input"),
        output=trace.get("output"),
        # A table's export has a column for each score, which holds a list.
        facts={name: _last(value) for name, value in columns.items()}
        | _facts(trace)
        | scores.facts(trace["id"]),
    )


def _last(value: Any) -> Any:
    listed = decoded(value)
    return listed[-1] if isinstance(listed, list) and listed else value


def _observation(fields: dict[str, Any]) -> Span:
    is_root = str(fields.get("isrootobservation")).lower() == "true"
    return Span(
        trace_id=fields["traceid"],
        id=fields["id"],
        parent_id=None if is_root else fields.get("parentobservationid") or None,
        kind=_KINDS.get(fields["type"], "other"),
        name=fields.get("name") or "",
        start=moment(fields["starttime"]),
        end=moment(fields.get("endtime")),
        input=fields.get("input"),
        output=fields.get("output"),
        facts=_facts(fields),
    )


def _facts(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "user": fields.get("userid"),
        "session": fields.get("sessionid"),
        "metadata": decoded(fields.get("metadata")),
        **{name: fields.get(name) for name in ("environment", "tags", "release")},
    }
