"""The review queue's routes, and those of the held-out labelling mode."""

import uuid
from datetime import datetime, timedelta

from flask import Blueprint, abort, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from regua import clock
from regua.errors import InputError
from regua.review import record
from regua.review.items import ANY_LOGGED, Pick, load_items
from regua.review.opinions import heldout_disputes, read_opinions
from regua.review.queue import GROUPS, read_queue
from regua.review.record import MAX_CHARS, Said
from regua.review.tables import can_read_feedback
from regua.store.store import Store
from regua.suite.model import Suite
from regua.versions.looks import log_look_once
from regua.web.site import opened, page, site
from regua.who import who

SITTING = timedelta(hours=2)
# The second request of a double click leaves before the first has set its cookie.
_DOUBLE_CLICK = timedelta(seconds=30)
_MAX_REASON_CHARS = 500
# An entry's text may have been erased since the queue was read.
_SPARE_ENTRIES = 3

pages = Blueprint("reviewing", __name__)


@pages.route("/review", methods=["GET", "POST"])
def review(name: str) -> ResponseReturnValue:
    return _handle(*opened(name), heldout=False)


@pages.route("/heldout", methods=["GET", "POST"])
def heldout(name: str) -> ResponseReturnValue:
    """Nothing is read or written until a look has been logged for this reviewer."""
    store, suite = opened(name)
    key, action = f"{name}/{who()}", request.form.get("action")
    if not can_read_feedback(store, suite):
        abort(403, "The user who runs this app cannot read the store's heldout folder.")
    if action == "end":
        session[key] = clock.now().isoformat()
        return redirect(url_for(".review", name=name), 303)
    ends = datetime.fromisoformat(session[key]) if key in session else clock.from_epoch(0)
    if ends > clock.now():
        if action == "begin":
            return redirect(url_for(".heldout", name=name), 303)
        return _handle(store, suite, heldout=True)
    reason, error = request.form.get("reason", "").strip(), None
    if action == "begin":
        try:
            if len(reason) > _MAX_REASON_CHARS:
                raise InputError(f"Cut the reason to {_MAX_REASON_CHARS} characters.")
            since, why = max(ends, clock.now() - _DOUBLE_CLICK), suite.redacted(reason) or None
            log_look_once(store, suite, "label", "cases awaiting a label", why, since)
        except InputError as refusal:
            error = str(refusal).replace("--reason", "a reason")
        else:
            session[key] = (clock.now() + SITTING).isoformat()
            site().changed()
            return redirect(url_for(".heldout", name=name), 303)
    elif request.method == "POST":
        error = "The sitting has ended, so that was not recorded. Begin another."
    shown = page("heldout.html", suite=suite, reason=reason, error=error, said=_said())
    return shown, 422 if error else 200


def _handle(store: Store, suite: Suite, *, heldout: bool) -> ResponseReturnValue:
    asked, group = request.values, request.args.get("group")
    if group not in (None, *GROUPS):
        abort(404, f"The queue's groups are: {', '.join(GROUPS)}.")
    pick = Pick(asked["case"], asked.get("answer", ANY_LOGGED)) if "case" in asked else None
    said, error = _said(), None
    if request.method == "POST":
        try:
            again = _act(store, suite, pick, said, heldout)
        except InputError as refusal:
            error = str(refusal)
        else:
            site().changed()
            endpoint = request.endpoint or ""
            return redirect(url_for(endpoint, name=suite.name, group=group, again=again), 303)
    elif again := asked.get("again"):
        pick, said = record.as_given(store, suite, again, heldout=heldout) or (pick, said)
    queue = read_queue(store, suite, _SPARE_ENTRIES, group, heldout=heldout)
    picks = [pick] if pick else [entry.pick for entry in queue.entries]
    # The source may since have edited the answer that two reviewers disagreed on.
    picks += [
        Pick(e.case_id, ANY_LOGGED) for e in queue.entries if e.group == "disputed" and not pick
    ]
    item = next(iter(load_items(store, suite, picks, heldout=heldout).values()), None)
    if pick and not item and not error:
        abort(404, "There is no such case and answer to review here.")
    opinions = read_opinions(store, suite)
    return page(
        "review.html",
        heldout=heldout,
        item=item,
        needs_label=item and record.needs_label(suite, item),
        entry=next((e for e in queue.entries if item and e.case_id == item.case_id), None),
        counts=queue.counts,
        groups=GROUPS,
        group=group,
        opinions=opinions,
        all_disputes=heldout_disputes(store, suite) if heldout else opinions.disputes,
        last=record.last_review(store, suite, heldout=heldout),
        said=said,
        error=error,
        sitting=uuid.uuid4().hex,
        sees_feedback=can_read_feedback(store, suite),
    ), 422 if error else 200


def _act(store: Store, suite: Suite, pick: Pick | None, said: Said, heldout: bool) -> str | None:
    """Returns the id of a review that it undid."""
    if review_id := request.form.get("undo"):
        record.undo(store, suite, review_id, heldout=heldout)
        return review_id
    if not (pick and (item := load_items(store, suite, [pick], heldout=heldout).get(pick))):
        raise InputError("That case or its answer has changed or gone, so nothing was recorded.")
    sitting = request.form.get("sitting") or uuid.uuid4().hex
    row = record.review_of(suite, item, said, sitting, read_opinions(store, suite).modes)
    record.record(store, suite, [row], heldout=heldout)
    return None


def _said() -> Said:
    return Said(**{name: request.form.get(name, "") for name in ("verdict", *MAX_CHARS)})
