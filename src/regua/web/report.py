"""The overview and each comparison with the baseline, as one file that loads nothing."""

from datetime import date
from importlib.resources import files

from markupsafe import Markup

from regua.app.browse.advice import advise
from regua.app.browse.comparison import flips_between
from regua.app.browse.overview import read_overview
from regua.app.browse.production import read_production
from regua.common import clock
from regua.common.errors import IncompleteError
from regua.store.store import Store
from regua.suite.model import Suite
from regua.web.charts import charts_of, production_charts
from regua.web.render import render


def render_report(store: Store, suite: Suite, day: date | None) -> str:
    production = read_production(store, suite, day)
    overview = None if production and not suite.candidates else read_overview(store, suite, day)
    if not (overview or production):
        raise IncompleteError(f"{suite.name} has no dev run. Make one with: regua run {suite.name}")
    standings = overview.standings if overview else []
    compared = [one.run for one in standings if one.against_baseline]
    return render(
        "report.html",
        suite=suite,
        overview=overview,
        **charts_of(overview),
        **production_charts(production),
        advice=overview and advise(overview, suite.baseline),
        comparisons=[flips_between(store, suite, standings[0].run, run) for run in compared],
        style=Markup((files("regua.web") / "static" / "regua.css").read_text("utf-8")),
        written_at=clock.now(),
        link=lambda *_, **__: None,
    )
