"""Puts a conversation's turns together, though they may have come in different files or days."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC
from itertools import groupby, pairwise, takewhile
from typing import Any

from regua.common.chats import reply_text
from regua.common.orders import RATINGS
from regua.common.values import (
    as_chat,
    as_input,
    as_structure,
    digest,
    from_json,
    is_chat,
    message_text,
    to_json,
)
from regua.files.rows import Columns, Row
from regua.ingest.feedback.rows import read_again
from regua.kinds.sources.base import Part
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.feedback import LATEST_ROW
from regua.suite.model import Suite

# Raise it when the same turns would give other rows.
_REVISION = 3
_TURNS = f"""
    SELECT *, coalesce(session_id, feedback_id) AS session FROM (FROM turns {LATEST_ROW})
    ORDER BY session, time, part, position"""


def sessions_part(store: Store, suite: Suite, turns: Selection, unit: str) -> Part:
    """It has a row for each session, or for each turn."""

    def read(_: Columns) -> Iterator[Row]:
        with store.sql(turns=turns) as database:
            batches = database.sql(_TURNS).to_arrow_reader(1024)
            rows = (read_again(suite, row) for batch in batches for row in batch.to_pylist())
            made = (
                values
                for session, group in groupby(rows, lambda row: row["session"])
                for values in (_each_turn if unit == "turn" else _joined)(session, list(group))
            )
            for place, values in enumerate(made, start=1):
                yield Row(
                    place, {name: value for name, value in values.items() if value is not None}
                )

    return Part("sessions", digest(sorted(file.sha256 for file in turns.files), _REVISION), read)


def _so_far(turns: list[dict[str, Any]]) -> Iterator[tuple[list[Any], int]]:
    """For each turn: the conversation up to the user's words, and how many of those messages the
    turns before it gave."""
    messages: list[Any] = []
    for turn in turns:
        messages, before = _extended(messages, as_chat(as_input(turn["input"])))
        yield messages, before
        if turn["output"] is not None:
            messages = [*messages, {"role": "assistant", "content": reply_text(turn["output"])}]


def _own(turn: dict[str, Any]) -> dict[str, Any]:
    is_json = turn["expected_is_json"]
    return {
        "time": turn["time"] and turn["time"].replace(tzinfo=UTC),
        "context": turn["context"],
        "output": turn["output"],
        "expected": as_structure(turn["expected"]) if is_json else turn["expected"],
    }


def _attached(turns: list[dict[str, Any]]) -> list[str] | None:
    listed = (
        one for turn in turns if turn["attachments"] for one in from_json(turn["attachments"])
    )
    return list(dict.fromkeys(listed)) or None


def _each_turn(session: str, turns: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A reply that was logged only in a later turn's history is a turn too, with no rating."""
    # After a turn that was erased, the rest would be another conversation.
    whole = list(takewhile(lambda turn: turn["input"] is not None, turns))
    for number, (messages, before) in enumerate(_so_far(whole)):
        turn = whole[number]
        shared = {f"metadata.{k}": value for k, value in from_json(turn["metadata"]).items()}
        shared |= {"session": session, "group": turn["group_id"], "time": _own(turn)["time"]}
        asked = [n for n, message in enumerate(messages) if message["role"] == "user"]
        for start, end in pairwise(asked):
            replies = (message_text(m) for m in messages[start:end] if m["role"] == "assistant")
            if start >= before and (said := [reply for reply in replies if reply]):
                own: dict[str, Any] = {"id": f"{turn['feedback_id']}#{start}", "output": said[-1]}
                yield (
                    shared
                    | own
                    | {
                        "input": _as_input(messages[: start + 1]),
                        "attachments": _attached(whole[:number]),
                    }
                )
        own = {name: turn[name] for name in ("rating", "failure_mode", "transcript")}
        own |= {"id": turn["feedback_id"], "attachments": _attached(whole[: number + 1])}
        yield shared | _own(turn) | own | {"input": _as_input(messages)}
    yield from [{}] * (len(turns) - len(whole))


def _as_input(messages: list[Any]) -> Any:
    """A lone message of text is that text."""
    is_text = len(messages) == 1 and isinstance(messages[0].get("content"), str)
    return messages[0]["content"] if is_text else messages


def _joined(session: str, turns: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Its input runs to the user's last words, and its output is the reply to those."""
    if any(turn["input"] is None for turn in turns):
        yield {}  # Some of it was erased, and the rest would be another conversation.
        return
    last, [(messages, _)] = turns[-1], deque(_so_far(turns), 1)

    def latest(column: str) -> Any:
        return next((turn[column] for turn in turns[::-1] if turn[column] is not None), None)

    ratings = [turn["rating"] for turn in turns if turn["rating"]]
    metadata = {k: v for turn in turns[::-1] for k, v in from_json(turn["metadata"]).items()}
    rating = RATINGS.first_or_none(ratings)
    rated = next((turn for turn in turns[::-1] if rating and turn["rating"] == rating), last)
    exchange = [as_chat(as_input(rated["input"]))[-1]]
    exchange.append({"role": "assistant", "content": reply_text(rated["output"] or "")})
    yield _own(last) | {
        "id": session,
        "input": messages if len(turns) > 1 else last["input"],
        "transcript": _whole_transcript(turns),
        "rating": rating,
        "rated_turn": None if rated is last else to_json(exchange),
        "failure_mode": latest("failure_mode"),
        "group": latest("group_id"),
        "attachments": _attached(turns),
        **{f"metadata.{name}": value for name, value in metadata.items()},
    }


def _extended(so_far: list[Any], said: list[Any]) -> tuple[list[Any], int]:
    """The conversation with a row's messages, and how many of its messages were known before.

    A row that holds history takes the place of what it overlaps, be that all the earlier turns, a
    window of the last few, or those up to a message that the user has edited.
    """
    old, new = ([n for n, m in enumerate(own) if m["role"] == "user"] for own in (so_far, said))

    def overlap(start: int) -> int:
        pairs = zip(old[start:], new, strict=False)
        return len(
            [*takewhile(lambda n: so_far[n[0]].get("content") == said[n[1]].get("content"), pairs)]
        )

    def fit(start: int) -> tuple[bool, int]:
        return start + overlap(start) == len(old), overlap(start)

    if len(said) > 1 and overlap(0) == len(old):
        starts = [0] if old else []  # The usual history, which needs no search.
    else:
        starts = [start for start in range(len(old)) if len(new) > 1 and overlap(start)]
    if not starts:
        return (so_far if old or len(said) < 2 else []) + said, len(so_far)
    start = max(starts, key=fit)
    joined = so_far[: old[start]] + said[new[0] :] if start else said
    fresh = new[overlap(start) :]
    return joined, len(joined) - (len(said) - fresh[0] if fresh else 0)


def _whole_transcript(turns: list[dict[str, Any]]) -> list[Any] | None:
    """Each turn's messages from the user's words on, so that history is not repeated."""
    messages: list[Any] = []
    for turn in turns:
        if is_chat(own := as_structure(turn["transcript"])):
            asked = max((n for n, m in enumerate(own) if m["role"] == "user"), default=0)
            messages += own[asked if messages else 0 :]
    return messages or None
