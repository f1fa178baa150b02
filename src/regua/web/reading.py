"""The routes that only read. None of them opens a held-out case or answer."""

from dataclasses import fields
from datetime import date

from flask import Blueprint, abort, request

from regua.app import explain as explaining
from regua.app.browse import history
from regua.app.browse.comparison import read_comparison, run_names
from regua.app.browse.filters import STATUS_CHOICES, Filters
from regua.app.browse.grid import read_grid
from regua.app.browse.overview import days_run, read_overview, standing_names
from regua.app.browse.production import read_production
from regua.app.browse.trace import read_trace
from regua.app.review import waiting_counts
from regua.common.errors import IncompleteError, InputError
from regua.web.charts import charts_of, production_charts
from regua.web.site import opened, page

PATIENCE_SECONDS = 2.0

pages = Blueprint("reading", __name__)


@pages.get("/")
def overview(name: str) -> str:
    store, suite = opened(name)
    found = read_overview(store, suite, _day(), PATIENCE_SECONDS)
    return page(
        "overview.html",
        suite=suite,
        overview=found,
        **charts_of(found),
        **production_charts(read_production(store, suite, _day())),
        days=days_run(store, suite),
        # On a large suite the queue is slow to count too, so it comes with the gates.
        waiting=None if found and not found.is_decided else waiting_counts(store, suite),
    )


@pages.get("/cases")
def cases(name: str) -> str:
    store, suite = opened(name)
    filters = Filters(**{f.name: request.args.get(f.name, "").strip() for f in fields(Filters)})
    grid = read_grid(store, suite, _day(), filters, _number("page"))
    return page(
        "cases.html",
        grid=grid,
        filters=filters,
        statuses=STATUS_CHOICES,
        days=days_run(store, suite),
    )


@pages.get("/cases/<case_id>")
def trace(name: str, case_id: str) -> str:
    found = read_trace(*opened(name), case_id, request.args.get("run"), _number("trial"))
    if found is None:
        abort(404, f"{name} has no such dev case or run. It may be held out, or purged.")
    return page("trace.html", trace=found)


@pages.get("/explain")
def explain(name: str) -> str:
    store, suite = opened(name)
    today = standing_names(store, suite, _day())
    candidate = request.args.get("candidate") or next(iter(today), "")
    against = request.args.get("against", "")
    shown: explaining.Explanation | str | None
    try:
        shown = explaining.explain(store, suite, candidate, against) if candidate else None
    except (InputError, IncompleteError) as error:
        shown = str(error)
    names = list(dict.fromkeys([*today, *run_names(store, suite)]))
    return page("explain.html", shown=shown, names=names, candidate=candidate, against=against)


@pages.get("/compare")
def compare(name: str) -> str:
    store, suite = opened(name)
    today = standing_names(store, suite, _day())
    base = request.args.get("base") or next(iter(today), "")
    other = request.args.get("candidate") or next((one for one in today if one != base), "")
    change = request.args.get("change", "")
    return page(
        "compare.html",
        shown=read_comparison(store, suite, base, other, change, _number("page"))
        if other
        else None,
        names=list(dict.fromkeys(filter(None, [*today, base, other, *run_names(store, suite)]))),
        base=base,
        other=other,
        change=change,
    )


@pages.get("/datasets")
def datasets(name: str) -> str:
    store, suite = opened(name)
    versions = history.versions(store, suite, _number("page"))
    looks = history.looks(store, suite, _number("looks"))
    return page("datasets.html", suite=suite, versions=versions, looks=looks)


@pages.get("/datasets/<version>")
def version(name: str, version: str) -> str:
    asked = request.args
    shown = history.changes(
        *opened(name), version, asked.get("since"), asked.get("change", ""), _number("page")
    )
    return page("version.html", shown=shown, change=asked.get("change", ""))


@pages.get("/experiments")
def experiments(name: str) -> str:
    store, suite = opened(name)
    return page(
        "experiments.html",
        ledger=history.ledger(store, suite, _number("page")),
        tries=history.tries(store, suite, _number("tries")),
        settings=history.settings(store, suite, _number("settings")),
    )


def _number(key: str) -> int:
    return request.args.get(key, 1, type=int)


def _day() -> date | None:
    text = request.args.get("day")
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(f'"{text}" is not a day. Write it as 2026-09-01.') from None
