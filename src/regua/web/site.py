"""What every request shares: the project, its store, and the frame around a page."""

import logging
import threading
from typing import Any
from urllib.parse import urlencode

import duckdb
from flask import abort, current_app, g, request, url_for

from regua.errors import suggest
from regua.store.catalog import refresh_catalogs
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import Project
from regua.web.render import render
from regua.who import who

_CATALOG_DELAY = 5.0


class Site:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._of_thread = threading.local()
        self._timing = threading.Lock()
        self._timer: threading.Timer | None = None
        _ = self.store  # A store that cannot be opened stops the command, not each page.

    @property
    def store(self) -> Store:
        """Each thread has its own."""
        if not hasattr(self._of_thread, "store"):
            self._of_thread.store = Store(self.project.store_location)
        store: Store = self._of_thread.store
        return store

    def changed(self) -> None:
        """Analysts' catalogs follow within seconds, without slowing each key press."""
        with self._timing:
            if self._timer is None:
                self._timer = threading.Timer(_CATALOG_DELAY, self.close)
                self._timer.start()

    def close(self) -> None:
        with self._timing:
            timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            try:
                refresh_catalogs(self.store)
            except (OSError, duckdb.Error) as error:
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
    return site().store, site().project.suite(name)


def page(template: str, **values: Any) -> str:
    suite = g.get("suite")

    def link(endpoint: str, **arguments: Any) -> str:
        own = {"name": suite} if "." in endpoint else {}
        return url_for(endpoint, **own | {key: value for key, value in arguments.items() if value})

    def here(**changes: Any) -> str:
        """This page, with some of its query changed."""
        query = {key: value for key, value in (request.args.to_dict() | changes).items() if value}
        return f"?{urlencode(query)}"

    frame = {"link": link, "here": here, "suite_name": suite, "endpoint": request.endpoint or ""}
    reviewer = who() if g.get("admitted") else None
    return render(template, **frame, reviewer=reviewer, **values)
