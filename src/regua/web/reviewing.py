"""The review queue's routes, and those of the held-out labelling mode."""

import uuid
from datetime import datetime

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
)
from regua.common import clock
from regua.common.errors import InputError
from regua.common.who import who
from regua.web.site import opened, page, site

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
    return datetime.fromisoformat(session[key]) if key in session else clock.from_epoch(0)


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
    shown = page("heldout.html", suite=suite, reason=reason, error=error, said=_said())
    return shown, 422 if error else 200


def _handle(name: str, reviewer: Reviewer) -> ResponseReturnValue:
    asked, group = request.values, request.args.get("group")
    if group not in (None, *GROUPS):
        abort(404, f"The queue's groups are: {', '.join(GROUPS)}.")
    pick = Pick(asked["case"], asked.get("answer", ANY_LOGGED)) if "case" in asked else None
    said, error = _said(), None
    if request.method == "POST":
        try:
            if undone := request.form.get("undo"):
                reviewer.undo(undone)
            else:
                reviewer.record(pick, said, request.form.get("sitting"))
        except InputError as refusal:
            error = str(refusal)
        else:
            site().changed()
            after = url_for(request.endpoint or "", name=name, group=group, again=undone or None)
            return redirect(after, 303)
    elif again := asked.get("again"):
        pick, said = reviewer.as_given(again) or (pick, said)
    shown = reviewer.next(group, pick)
    if pick and not shown.item and not error:
        abort(404, "There is no such case and answer to review here.")
    return page(
        "review.html",
        **vars(shown),
        heldout=reviewer.heldout,
        groups=GROUPS,
        group=group,
        said=said,
        error=error,
        sitting=uuid.uuid4().hex,
    ), 422 if error else 200


def _said() -> ReviewInput:
    return ReviewInput(**{name: request.form.get(name, "") for name in ("verdict", *MAX_CHARS)})
