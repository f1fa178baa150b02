"""The Flask application: its guards, and how a failure becomes a page."""

import traceback
from datetime import timedelta

from flask import Flask, Response, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from regua.app.browse.suites import summarize_suites
from regua.common.errors import ReguaError
from regua.common.values import digest
from regua.common.who import visitor
from regua.web import reading, reviewing, signing
from regua.web.access import HEADERS, Access
from regua.web.site import Site, page, typed_review

MAX_FORM_BYTES = 500_000
SIGN_IN_LASTS = timedelta(days=30)


def create_app(site: Site, access: Access) -> Flask:
    app = Flask(__package__)
    app.extensions.update(regua=site, access=access)
    app.config.update(
        SECRET_KEY=access.cookie_key(),
        PERMANENT_SESSION_LIFETIME=SIGN_IN_LASTS,
        # A browser sends one host's cookies to all its ports.
        SESSION_COOKIE_NAME=f"regua-{digest(str(site.project.root), length=8)}",
        SESSION_COOKIE_SAMESITE="Lax",
        MAX_CONTENT_LENGTH=MAX_FORM_BYTES,
    )
    app.register_blueprint(signing.pages)
    for pages in (reading.pages, reviewing.pages):
        app.register_blueprint(pages, url_prefix="/suites/<name>")

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        access.refuse_strangers(request)
        name = access.visitor(request)
        visitor.set(name)
        g.admitted, g.store = name is not None, site.borrow()
        if g.admitted or request.endpoint in ("static", "signing.sign_in", "signing.sign_out"):
            return None
        return signing.sign_in_page(request.full_path)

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

    @app.get("/")
    def home() -> ResponseReturnValue:
        suites, broken = site.project.suites()
        if len(suites) == 1 and not broken:
            return redirect(url_for("reading.overview", name=suites[0].name))
        rows = summarize_suites(g.store, suites, reading.PATIENCE_SECONDS)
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
        return page("error.html", title=title, text=text, said=typed_review()), status

    return app
