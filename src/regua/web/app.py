"""The Flask application: its guards, its sign-in, and how a failure becomes a page."""

import secrets
import traceback

from flask import Flask, Response, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from regua.app.browse.overview import latest_runs
from regua.common.errors import ReguaError
from regua.common.values import digest
from regua.common.who import visitor
from regua.web import reading, reviewing
from regua.web.access import HEADERS, MAX_NAME_CHARS, Access, as_name
from regua.web.site import Site, page

MAX_FORM_BYTES = 500_000


def create_app(site: Site, access: Access) -> Flask:
    app = Flask(__package__)
    app.extensions["regua"] = site
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),
        # A browser sends one host's cookies to all its ports.
        SESSION_COOKIE_NAME=f"regua-{digest(str(site.project.root), length=8)}",
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=MAX_FORM_BYTES,
    )
    for pages in (reading.pages, reviewing.pages):
        app.register_blueprint(pages, url_prefix="/suites/<name>")

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        access.refuse_strangers(request)
        name = access.visitor(request)
        visitor.set(name)
        g.admitted, g.store = name is not None, site.borrow()
        if g.admitted or request.endpoint in ("static", "sign_in"):
            return None
        return page("sign_in.html", error=None, name="", then=request.full_path), 401

    @app.teardown_request
    def leave(_: BaseException | None) -> None:
        visitor.set(None)
        if store := g.pop("store", None):
            site.give_back(store)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update({k: v for k, v in HEADERS.items() if k not in response.headers})
        if request.endpoint != "static":  # A purge cannot reach a browser's cache.
            response.headers["Cache-Control"] = "no-store"
        return response

    @app.post("/sign-in")
    def sign_in() -> ResponseReturnValue:
        typed, then = request.form.get("name", ""), request.form.get("then", "")
        if not access.is_token(request.form.get("token", "").strip()):
            error = "That is not the token. Ask whoever runs this Regua for it."
        elif not (name := as_name(typed)):
            error = f"Give your name, in at most {MAX_NAME_CHARS} characters."
        else:
            session["name"] = name
            is_ours = then.startswith("/suites/") and then.isprintable()
            return redirect(then.removesuffix("?") if is_ours else url_for("home"), 303)
        return page("sign_in.html", error=error, name=typed, then=then), 401

    @app.get("/")
    def home() -> ResponseReturnValue:
        suites, broken = site.project.suites()
        if len(suites) == 1 and not broken:
            return redirect(url_for("reading.overview", name=suites[0].name))
        rows = [(suite, next(iter(latest_runs(g.store, suite)), None)) for suite in suites]
        return page("suites.html", suites=rows, broken=broken)

    @app.errorhandler(Exception)
    def explain(error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            title, text, status = error.name, error.description, error.code or 500
        elif isinstance(error, ReguaError):
            title, text, status = "This cannot be shown", str(error), 400
        else:
            # Its message may quote held-out text, so only its kind and its place are logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            app.logger.error("%s in %s\n%s", type(error).__name__, request.endpoint, place)
            title, status = "Something went wrong", 500
            text = "What was already stored is safe. The terminal of regua view says where."
        return page("error.html", title=title, text=text), status

    return app
