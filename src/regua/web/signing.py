"""Signing in and out. A verdict that is sent while signed out waits, and is sent afterwards."""

from flask import Blueprint, current_app, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from regua.web.access import MAX_NAME_CHARS, Access, as_name
from regua.web.site import page, typed_review

_OWN_FIELDS = ("name", "token", "then")

pages = Blueprint("signing", __name__)


def sign_in_page(then: str, name: str = "", error: str | None = None) -> ResponseReturnValue:
    waiting = {key: value for key, value in request.form.items() if key not in _OWN_FIELDS}
    values = {"waiting": waiting, "said": typed_review()}
    return page(
        "sign_in.html", error=error, name=name or waiting.get("reviewer", ""), then=then, **values
    ), 401


@pages.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    access: Access = current_app.extensions["access"]
    typed, then = request.form.get("name", ""), request.form.get("then", "")
    if not access.is_token(request.form.get("token", "").strip()):
        return sign_in_page(
            then, typed, "That is not the token. Ask whoever runs this Regua for it."
        )
    if not (name := as_name(typed)):
        return sign_in_page(then, typed, f"Give your name, in at most {MAX_NAME_CHARS} characters.")
    session["name"], session.permanent = name, True
    if not (then.startswith("/suites/") and then.isprintable()):
        return redirect(url_for("home"), 303)
    # With 307, the browser sends the form on.
    return redirect(then.removesuffix("?"), 307 if request.form.keys() - {*_OWN_FIELDS} else 303)


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for("home"), 303)
