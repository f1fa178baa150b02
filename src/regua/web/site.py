"""What every request shares: the project, its store, and the frame around a page."""

import logging
import threading
from typing import Any
from urllib.parse import urlencode

from flask import abort, current_app, g, request, session, url_for
from werkzeug.exceptions import HTTPException

from regua.app.catalogs import show_commits
from regua.app.review import MAX_CHARS, ReviewInput
from regua.common.errors import suggest
from regua.common.who import who
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import ProjectFolder
from regua.web.render import render

_CATALOG_DELAY = 5.0


class Site:
    """The project that the app serves, with a pool of open stores for its threads."""

    def __init__(self, project: ProjectFolder) -> None:
        self.project = project
        # A Store serves one thread at a time. They are kept here and not by their threads, since
        # DuckDB aborts the process if a daemon thread is closing it when Python exits.
        self._idle = [Store(project.store_location)]
        self._timing, self._refreshing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None

    def borrow(self) -> Store:
        try:
            return self._idle.pop()
        except IndexError:
            return Store(self.project.store_location)

    def give_back(self, store: Store) -> None:
        self._idle.append(store)

    def changed(self) -> None:
        """Analysts' catalogs follow within seconds, without slowing each key press."""
        with self._timing:
            if self._timer is None:
                self._timer = threading.Timer(_CATALOG_DELAY, self.flush)
                self._timer.start()

    def flush(self) -> None:
        """Returns once the catalogs have every change."""
        with self._refreshing:
            with self._timing:
                timer, self._timer = self._timer, None
            if timer is None:
                return
            timer.cancel()
            try:
                show_commits(store := self.borrow())
                self.give_back(store)
            except OSError as error:
                logging.getLogger(__name__).warning(
                    "Reviews are stored, but a catalog lacks them until the next run: %s", error
                )


def site() -> Site:
    found: Site = current_app.extensions["regua"]
    return found


def opened(name: str) -> tuple[Store, Suite]:
    """The suite is read afresh, so that an edit to suite.yaml shows at once."""
    if name not in (names := site().project.suite_names()):
        abort(404, f'There is no suite "{name}". {suggest(name, names)}')
    g.suite = name
    return g.store, site().project.suite(name)


def typed_review() -> ReviewInput:
    """What a request's form holds, so that a page which cannot record it can show it."""
    try:
        return ReviewInput(**{name: request.form.get(name, "") for name in ("verdict", *MAX_CHARS)})
    except HTTPException:  # It is too large to read.
        return ReviewInput("")


def page(template: str, **values: Any) -> str:
    suite, day = g.get("suite"), request.args.get("day", "")

    def link(endpoint: str, **arguments: Any) -> str:
        """A suite's pages hand the chosen day on."""
        own = {"name": suite, "day": day} if endpoint.startswith(("reading.", "reviewing.")) else {}
        return url_for(endpoint, **{k: value for k, value in (own | arguments).items() if value})

    def here(**changes: Any) -> str:
        """This page, with some of its query changed."""
        query = {key: value for key, value in (request.args.to_dict() | changes).items() if value}
        return f"?{urlencode(query)}"

    frame = {"link": link, "here": here, "suite_name": suite, "endpoint": request.endpoint or ""}
    reviewer = who() if g.get("admitted") else None
    return render(
        template,
        **frame,
        reviewer=reviewer,
        chosen_day=day,
        can_sign_out="name" in session,
        **values,
    )
