"""Reviewing one case at a time: what to show next, and recording or undoing a verdict."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

from regua.app.heldout import last_look, log_look_once
from regua.common import clock
from regua.common.errors import InputError
from regua.review import record
from regua.review.items import ANY_LOGGED, Item, Pick, inputs_of, load_items
from regua.review.opinions import Opinions, heldout_disputes, proposals, read_opinions
from regua.review.queue import GROUPS, Entry, read_queue
from regua.review.record import MAX_CHARS, ReviewInput
from regua.review.tables import Row, can_read_feedback
from regua.store.store import Store
from regua.suite.model import Suite

__all__ = [
    "ANY_LOGGED",
    "GROUPS",
    "MAX_CHARS",
    "Pick",
    "ReviewInput",
    "Reviewer",
    "begin_labelling",
    "can_read_feedback",
    "logged_session_end",
    "waiting_counts",
]

LABELLING_SESSION = timedelta(hours=2)
# The second request of a double click leaves before the first has been answered.
_DOUBLE_CLICK = timedelta(seconds=30)
_MAX_REASON_CHARS = 500
# An entry's text may have been erased since the queue was read.
_SPARE_ENTRIES = 3
DISPUTES_LISTED = 10


@dataclass(frozen=True)
class NextReview:
    """The case and answer that a reviewer is shown, and the state of the queue around it."""

    item: Item | None
    needs_label: bool
    entry: Entry | None
    counts: dict[str, int]
    opinions: Opinions
    all_disputes: list[Row]
    proposals: list[Row]
    """Of a disputed case: what each reviewer wrote, which a deciding vote may adopt."""
    disputed_inputs: dict[str, str]
    """Of the first few."""
    last: Row | None
    sees_feedback: bool


def waiting_counts(store: Store, suite: Suite, *, heldout: bool = False) -> dict[str, int]:
    """Totals are no look at held-out data."""
    return read_queue(store, suite, 0, heldout=heldout).counts


def logged_session_end(store: Store, suite: Suite) -> datetime:
    """When this reviewer's last labelling session runs out, by the log. A cookie is not enough,
    since whoever has the token could write any."""
    began = last_look(store, suite, "label")
    return began + LABELLING_SESSION + _DOUBLE_CLICK if began else clock.from_epoch(0)


def begin_labelling(store: Store, suite: Suite, reason: str, last_end: datetime) -> datetime:
    """Logs the look that a held-out labelling session is, and returns when that session ends."""
    if len(reason) > _MAX_REASON_CHARS:
        raise InputError(f"Cut the reason to {_MAX_REASON_CHARS} characters.")
    since, why = max(last_end, clock.now() - _DOUBLE_CLICK), suite.redacted(reason) or None
    log_look_once(store, suite, "label", "cases awaiting a label", why, since)
    return clock.now() + LABELLING_SESSION


class Reviewer:
    """The current user's work on a suite's dev cases or, in a labelling session, held-out ones."""

    def __init__(self, store: Store, suite: Suite, labelling_until: datetime | None = None) -> None:
        """Only `begin_labelling` gives a `labelling_until`, so a held-out look is always logged."""
        self._store, self._suite, self.heldout = store, suite, labelling_until is not None

    def next(self, group: str | None, pick: Pick | None) -> NextReview:
        """The first of the queue, or of one of its groups, unless `pick` names another."""
        store, suite, heldout = self._store, self._suite, self.heldout
        queue = read_queue(store, suite, _SPARE_ENTRIES, group, heldout=heldout)
        # The source may since have edited the answer that two reviewers disagreed on.
        edited = [Pick(e.case_id, ANY_LOGGED) for e in queue.entries if e.group == "disputed"]
        picks = [pick] if pick else [entry.pick for entry in queue.entries] + edited
        item = next(iter(load_items(store, suite, picks, heldout=heldout).values()), None)
        opinions = read_opinions(store, suite)
        disputes = heldout_disputes(store, suite) if heldout else opinions.disputes
        named = [row["case_id"] for row in disputes[:DISPUTES_LISTED]]
        contested = [row["case_id"] for row in disputes if item and row["case_id"] == item.case_id]
        return NextReview(
            proposals=proposals(store, suite, contested, heldout=heldout) if contested else [],
            item=item,
            needs_label=bool(item and record.needs_label(suite, item)),
            entry=next((e for e in queue.entries if item and e.case_id == item.case_id), None),
            counts=queue.counts,
            opinions=opinions,
            all_disputes=disputes,
            disputed_inputs=inputs_of(store, suite, named, heldout=heldout),
            last=record.last_review(store, suite, heldout=heldout),
            sees_feedback=can_read_feedback(store, suite),
        )

    def record(self, pick: Pick | None, said: ReviewInput, form_id: str | None) -> None:
        """A form that is sent twice under one `form_id` gives one review."""
        store, suite = self._store, self._suite
        item = pick and load_items(store, suite, [pick], heldout=self.heldout).get(pick)
        if not item:
            raise InputError(
                "That case or its answer has changed or gone, so nothing was recorded."
            )
        modes = read_opinions(store, suite).modes
        row = record.review_of(suite, item, said, form_id or uuid.uuid4().hex, modes)
        record.record(store, suite, [row], heldout=self.heldout)

    def undo(self, review_id: str) -> None:
        record.undo(self._store, self._suite, review_id, heldout=self.heldout)

    def as_given(self, review_id: str) -> tuple[Pick, ReviewInput] | None:
        """What a review was of and what it said, to fill the form again after an undo."""
        return record.as_given(self._store, self._suite, review_id, heldout=self.heldout)
