"""Makes one row of a conversation's turns, which may have come in different files or days."""

from collections.abc import Iterator
from datetime import UTC
from itertools import groupby
from typing import Any

from regua.common.chats import reply_text
from regua.common.orders import RATINGS
from regua.common.values import as_chat, as_input, as_structure, digest, from_json, is_chat
from regua.files.rows import Columns, Row
from regua.ingest.feedback.rows import read_again
from regua.kinds.sources.base import Part
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.feedback import LATEST_ROW
from regua.suite.model import Suite

_TURNS = f"""
    SELECT *, coalesce(session_id, feedback_id) AS session FROM (FROM turns {LATEST_ROW})
    ORDER BY session, time, part, position"""


def sessions_part(store: Store, suite: Suite, turns: Selection) -> Part:
    def read(_: Columns) -> Iterator[Row]:
        with store.sql(turns=turns) as database:
            batches = database.sql(_TURNS).to_arrow_reader(1024)
            rows = (read_again(suite, row) for batch in batches for row in batch.to_pylist())
            for place, (session, group) in enumerate(groupby(rows, lambda row: row["session"])):
                yield Row(place + 1, _joined(session, list(group)))

    return Part("sessions", digest(sorted(file.sha256 for file in turns.files)), read)


def _joined(session: str, turns: list[dict[str, Any]]) -> dict[str, Any]:
    """Its input runs to the user's last words, and its output is the reply to those."""
    if any(turn["input"] is None for turn in turns):
        return {}  # Some of it was erased, and the rest would be another conversation.
    last = turns[-1]
    messages: list[Any] = []
    for turn in turns:
        said = as_input(turn["input"])
        # A turn logged with its history already holds the turns before it.
        messages = (
            said if is_chat(said) and _continues(said, messages) else messages + as_chat(said)
        )
        if turn is not last and turn["output"] is not None:
            messages = [*messages, {"role": "assistant", "content": reply_text(turn["output"])}]

    def latest(column: str) -> Any:
        return next((turn[column] for turn in turns[::-1] if turn[column] is not None), None)

    ratings = [turn["rating"] for turn in turns if turn["rating"]]
    metadata = {k: v for turn in turns[::-1] for k, v in from_json(turn["metadata"]).items()}
    values = {
        "id": session,
        "time": last["time"] and last["time"].replace(tzinfo=UTC),
        "input": messages if len(turns) > 1 else last["input"],
        "context": last["context"],
        "output": last["output"],
        "transcript": _whole_transcript(turns),
        "rating": RATINGS.first_or_none(ratings),
        "expected": as_structure(last["expected"])
        if last["expected_is_json"]
        else last["expected"],
        "failure_mode": latest("failure_mode"),
        "group": latest("group_id"),
        **{f"metadata.{name}": value for name, value in metadata.items()},
    }
    return {name: value for name, value in values.items() if value is not None}


def _continues(said: list[Any], so_far: list[Any]) -> bool:
    def asked(messages: list[Any]) -> list[Any]:
        return [message.get("content") for message in messages if message["role"] == "user"]

    return len(said) > 1 and asked(said)[: len(asked(so_far))] == asked(so_far)


def _whole_transcript(turns: list[dict[str, Any]]) -> list[Any] | None:
    """Each turn's messages from the user's words on, so that history is not repeated."""
    messages: list[Any] = []
    for turn in turns:
        if is_chat(own := as_structure(turn["transcript"])):
            asked = max((n for n, m in enumerate(own) if m["role"] == "user"), default=0)
            messages += own[asked if messages else 0 :]
    return messages or None
