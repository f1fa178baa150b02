"""The overview and each comparison with the baseline, as one file that loads nothing."""

from datetime import date
from importlib.resources import files

from markupsafe import Markup

from regua.app.browse.comparison import flips_between
from regua.app.browse.overview import read_overview
from regua.common import clock
from regua.common.errors import IncompleteError
from regua.store.store import Store
from regua.suite.model import Suite
from regua.web.charts import charts_of
from regua.web.render import render


def render_report(store: Store, suite: Suite, day: date | None) -> str:
    if not (overview := read_overview(store, suite, day)):
        raise IncompleteError(f"{suite.name} has no dev run. Make one with: regua run {suite.name}")
    base = overview.standings[0].run
    compared = [one.run for one in overview.standings if one.against_baseline]
    return render(
        "report.html",
        suite=suite,
        overview=overview,
        **charts_of(overview),
        comparisons=[flips_between(store, suite, base, run) for run in compared],
        style=Markup((files("regua.web") / "static" / "regua.css").read_text("utf-8")),
        written_at=clock.now(),
        link=lambda *_, **__: None,
    )
