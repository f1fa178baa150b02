"""What every trace format is read into, and how a trace's spans become one record."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from regua.common.chats import api_call, api_result, last_reply
from regua.common.messages import Message, ToolUse
from regua.common.values import is_blank, to_json
from regua.files.rows import BadValueError, fold
from regua.files.times import read_time
from regua.files.traces.messages import answered, asked, decoded
from regua.files.traces.withheld import require_whole

Kind = Literal["trace", "model", "tool", "retriever", "grader", "other"]
RATING_NAMES = ("user_feedback", "user_rating", "feedback", "thumbs", "rating")
_MAX_DEPTH = 200


@dataclass
class Span:
    """One step of a trace, whichever tool recorded it."""

    trace_id: str
    id: str
    parent_id: str | None
    kind: Kind
    name: str
    start: datetime | None
    end: datetime | None
    input: Any = None
    output: Any = None
    call_id: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What it says of its whole trace: user, session, metadata, scores and so on."""


def moment(value: Any) -> datetime | None:
    return None if is_blank(value) else read_time(value, UTC, None).replace(tzinfo=UTC)


def to_record(spans: list[Span]) -> dict[str, Any]:
    """The columns that a source's `fields` and `metadata` can name."""
    spans = sorted(spans, key=lambda span: (span.kind != "trace", _order(span.start)))
    speakers = _speakers(spans)
    request = _request(speakers)
    # The outermost span has the last word. Failing that, the model call that ended last has.
    closers = sorted(speakers, key=lambda span: (_rank(span), -_order(span.end or span.start)))
    replies = [m for span in closers for m in _answer(span)[::-1] if m.role == "assistant"]
    reply = next((reply for reply in replies if reply.text or reply.refusal), None)
    turns = _turns(request)
    is_text = len(turns) == 1 and isinstance(turns[0]["content"], str)
    facts: dict[str, Any] = {}
    for span in reversed(spans):
        for name, value in span.facts.items():
            if isinstance(value, dict) and isinstance(facts.get(name), dict):
                facts[name] |= value
            elif value not in (None, "", {}, []):
                facts[name] = value
    scores = {fold(name): value for name, value in facts.get("scores", {}).items()}
    documents = [d for span in spans if span.kind == "retriever" for d in _documents(span.output)]
    output = last_reply([reply] if reply else replies[:1])
    if turns:
        require_whole(input=turns, output=reply and reply.content, context=documents)
    known = dict.fromkeys(["user", "session", "environment", "metadata", "scores", "evaluations"])
    return known | facts | {
        "id": spans[0].trace_id,
        "time": spans[0].start,
        "name": spans[0].name,
        "input": turns[0]["content"] if is_text else turns or None,
        "output": output,
        "context": documents or None,
        "transcript": _transcript(request, _tool_uses(spans), reply) if turns else None,
        "rating": next((scores[n] for n in RATING_NAMES if scores.get(n) is not None), None),
        "raw_input": decoded(spans[0].input),
        "raw_output": decoded(spans[0].output),
    }  # fmt: skip


def _order(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _rank(span: Span) -> int:
    return 0 if span.kind == "trace" else 1 if not span.parent_id else 2 + (span.kind != "model")


def _speakers(spans: list[Span]) -> list[Span]:
    """The spans that may hold the user's words or the reply: not a sub-agent's, nor a grader's."""
    by_id = {span.id: span for span in spans if span.id}

    def is_aside(span: Span | None) -> bool:
        for _ in range(_MAX_DEPTH):
            if span is None or span.kind in ("tool", "retriever", "grader"):
                break
            span = by_id.get(span.parent_id or "")
        return span is not None

    return sorted((span for span in spans if not is_aside(span)), key=_rank)


def _request(speakers: list[Span]) -> list[Message]:
    """The outermost request. A root often logs the user's words, and not the image beside them."""
    requests = (messages for span in speakers if _last_asking(messages := asked(span.input)) >= 0)
    if not (request := next(requests, [])):
        return []
    last = _last_asking(request)
    for turn in (inner[_last_asking(inner)] for inner in requests):
        if turn.text == request[last].content and (turn.problem or turn.content != turn.text):
            request[last] = turn
            break
    if problem := next(
        (m.problem for m in request[: last + 1] if m.role == "user" and m.problem), None
    ):
        raise BadValueError(f"input {problem}")
    return request


def _answer(span: Span) -> list[Message]:
    """A model's several texts are choices: alternatives, of which an app shows the first."""
    messages = answered(span.output)
    are_choices = span.kind == "model" and all(m.role == "assistant" and m.text for m in messages)
    return messages[:1] if are_choices and not any(m.calls for m in messages) else messages


def _last_asking(messages: list[Message]) -> int:
    return max((n for n, m in enumerate(messages) if m.is_users_turn), default=-1)


def _turns(messages: list[Message]) -> list[dict[str, Any]]:
    """Up to the user's last words. A candidate brings its own system prompt and tools."""
    return [
        {"role": message.role, "content": message.content}
        for message in messages[: _last_asking(messages) + 1]
        if message.role in ("user", "assistant") and message.content
    ]


def _tool_uses(spans: list[Span]) -> list[ToolUse]:
    """A use may show in a model's reply, in its next request, and as a span. It counts once."""
    uses: dict[str, ToolUse] = {}
    for span in spans:
        if span.kind == "model":
            request = asked(span.input)
            history = request[_last_asking(request) + 1 :]
            # Some frameworks give a call a new id when they replay it as history.
            known = [(use.name, use.arguments) for use in uses.values()]
            for message in history:
                message.calls = [c for c in message.calls if (c.name, c.arguments) not in known]
            for message in history + _answer(span):
                for call in message.calls:
                    uses.setdefault(call.id or to_json([call.name, call.arguments]), call)
                for result in message.results:
                    waiting = [use for use in uses.values() if use.result is None]
                    if use := _match(result, waiting):
                        use.result = result.result
    found = list(uses.values())
    unclaimed = list(found)
    for span in spans:
        if span.kind == "tool":
            name = span.name.removeprefix("execute_tool ")
            ran = ToolUse(span.call_id, name, decoded(span.input), decoded(span.output))
            if use := _match(ran, unclaimed):
                unclaimed.remove(use)
                use.result = ran.result if use.result is None else use.result
            else:
                found.append(ran)
    return found


def _match(wanted: ToolUse, uses: list[ToolUse]) -> ToolUse | None:
    fitting = [
        u for u in uses if (u.id == wanted.id if u.id and wanted.id else u.name == wanted.name)
    ]
    same = (use for use in fitting if wanted.arguments in (use.arguments, {"input": use.arguments}))
    return next(same, fitting[0] if fitting else None)


def _transcript(request: list[Message], uses: list[ToolUse], reply: Message | None) -> list[Any]:
    messages: list[Any] = [
        {"role": message.role, "content": message.text}
        for message in request[: _last_asking(request) + 1]
        if message.text and message.role != "tool"
    ]
    for number, use in enumerate(uses, start=1):
        call_id = use.id or f"call_{number}"
        call = api_call(call_id, use)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        if use.result is not None:
            messages.append(api_result(call_id, use.result))
    return messages + ([{"role": "assistant", "content": reply.content}] if reply else [])


def _documents(output: Any) -> Iterator[Any]:
    found = decoded(output)
    found = found.get("documents", found) if isinstance(found, dict) else found
    for document in found if isinstance(found, list) else [found]:
        if isinstance(document, dict):
            # Its similarity differs from call to call, and would keep duplicates apart.
            document = {key: value for key, value in document.items() if key != "score"}
        if document:
            yield document
