"""The review queue's routes, and those of the held-out labelling mode."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from flask import Blueprint, Response, abort, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from regua.app.browse.trace import read_attachment
from regua.app.review import (
    ANY_LOGGED,
    GROUPS,
    MAX_CHARS,
    Pick,
    Reviewer,
    ReviewInput,
    begin_labelling,
    can_read_feedback,
    logged_session_end,
    waiting_counts,
)
from regua.common import clock
from regua.common.errors import InputError
from regua.common.values import digest
from regua.common.who import who
from regua.web.site import opened, page, site, typed_review

pages = Blueprint("reviewing", __name__)


@pages.route("/review", methods=["GET", "POST"])
def review(name: str) -> ResponseReturnValue:
    return _handle(name, Reviewer(*opened(name)))


@pages.get("/attachments/<sha256>")
def attachment(name: str, sha256: str) -> Response:
    """A held-out case's is given only during a logged labelling session."""
    heldout = "heldout" in request.args and _labelling_until(name) > clock.now()
    if not (found := read_attachment(*opened(name), sha256, heldout=heldout)):
        abort(404, f"{name} has no such attachment. It may be held out, or purged.")
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'"}
    if not found[0].startswith("image/"):
        headers["Content-Disposition"] = f'attachment; filename="{sha256[:12]}.pdf"'
    return Response(found[1], mimetype=found[0], headers=headers)


def _labelling_until(name: str) -> datetime:
    key = f"{name}/{who()}"
    logged = logged_session_end(*opened(name))
    if key not in session and "verdict" in request.form:  # They have had to sign in again.
        session[key] = logged.isoformat()
    return (
        min(datetime.fromisoformat(session[key]), logged) if key in session else clock.from_epoch(0)
    )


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
    ends = _labelling_until(name)
    if ends > clock.now():
        if action == "begin":
            return redirect(url_for(".heldout", name=name), 303)
        return _handle(name, Reviewer(store, suite, labelling_until=ends))
    reason, error = request.form.get("reason", "").strip(), None
    if action == "begin":
        try:
            session[key] = begin_labelling(store, suite, reason, ends).isoformat()
        except InputError as refusal:
            error = str(refusal).replace("--reason", "a reason")
        else:
            site().changed()
            return redirect(url_for(".heldout", name=name), 303)
    elif request.method == "POST":
        error = "The labelling session has ended, so that was not recorded. Begin another."
    waiting = sum(waiting_counts(store, suite, heldout=True).values())
    shown = page(
        "heldout.html",
        suite=suite,
        waiting=waiting,
        reason=reason,
        error=error,
        said=typed_review(),
    )
    return shown, 422 if error else 200


def _handle(name: str, reviewer: Reviewer) -> ResponseReturnValue:
    asked, group = request.values, request.args.get("group")
    if group not in (None, *GROUPS):
        abort(404, f"The queue's groups are: {', '.join(GROUPS)}.")
    pick = Pick(asked["case"], asked.get("answer", ANY_LOGGED)) if "case" in asked else None
    said, error = typed_review(), None
    if request.method == "POST":
        try:
            if undone := request.form.get("undo"):
                reviewer.undo(undone)
            elif (author := request.form.get("reviewer", who())).casefold() != who().casefold():
                raise InputError(
                    f"{author} began this review, and you are signed in as {who()}. Nothing was "
                    "recorded. To record it as yours, give the verdict again."
                )
            else:
                reviewer.record(pick, said, request.form.get("sitting"))
        except InputError as refusal:
            error = str(refusal)
        else:
            site().changed()
            query: dict[str, Any] = {
                "group": group,
                "again": undone or None,
                "day": asked.get("day"),
            }
            after = url_for(request.endpoint or "", name=name, **query)
            return redirect(after, 303)
    elif again := asked.get("again"):
        pick, said = reviewer.as_given(again) or (pick, said)
    shown = reviewer.next(group, pick)
    if mine := next((row for row in shown.proposals if row["is_mine"] and not said.verdict), None):
        said = ReviewInput("", **{name: mine[name] or "" for name in MAX_CHARS})
    if pick and not shown.item and not error:
        abort(404, "There is no such case and answer to review here.")
    return page(
        "review.html",
        **vars(shown),
        heldout=reviewer.heldout,
        digits=_digits(name, shown.opinions.modes),
        groups=GROUPS,
        group=group,
        said=said,
        error=error,
        sitting=uuid.uuid4().hex,
    ), 422 if error else 200


def _digits(name: str, modes: Iterable[str]) -> dict[str, int]:
    """Each failure mode keeps its digit in this browser, however the counts change."""
    known = {digest(mode, length=6): mode for mode in modes}
    slots = [own if own in known else "" for own in session.get(f"digits/{name}", [""] * 9)]
    waiting = (own for own in known if own not in slots)
    session[f"digits/{name}"] = slots = [own or next(waiting, "") for own in slots]
    return {known[own]: digit for digit, own in enumerate(slots, 1) if own}
