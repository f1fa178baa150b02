"""Charts as inline SVG that takes its colours from the page. No user's text is drawn in one."""

import io
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from regua.app.browse.overview import Overview
from regua.app.browse.production import Production, Series
from regua.common.figures import Rate
from regua.common.wording import dollars

SERIES = 8
_MOST_METRIC_TRENDS = 9
# Matplotlib knows no CSS variables, so each has a stand-in colour until the SVG is written.
_NAMES = ["muted", "line", *(f"s{index}" for index in range(SERIES))]
_COLOUR = {name: f"#0100{index:02x}" for index, name in enumerate(_NAMES)}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "regua",
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": _COLOUR["line"],
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": _COLOUR["line"],
    **{f"axes.spines.{side}": False for side in ("left", "right", "top")},
    **{f"{axis}tick.color": _COLOUR["muted"] for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    "xtick.major.pad": 8,
}
_drawing = threading.Lock()


@dataclass(frozen=True)
class PriceChart:
    measure: str
    """cost; or latency, where no cost is known."""
    chart: Markup
    unknown: list[str]
    """The candidates that it leaves out."""


def charts_of(overview: Overview | None) -> dict[str, Any]:
    """By their names in the templates."""
    names = list(overview.metrics)[:_MOST_METRIC_TRENDS] if overview else []
    return {
        "trend": overview and _trend(overview),
        "price": overview and _price(overview),
        "metric_trends": {name: _metric_trend(overview, name) for name in names if overview},
    }


def production_charts(production: Production | None) -> dict[str, Any]:
    """By their names in the templates."""
    if production is None:
        return {"production": None}
    charts = {
        "rate": _line(production.graded, 0, "Production's pass rate by day", is_rate=True),
        "thumbs": _line(production.thumbs, 2, "Thumbs-down rate by day", is_rate=True),
        "metrics": {
            name: _line([row for row in rows if row["n"]], 0, "The metric by day", is_rate=False)
            for name, rows in list(production.metrics.items())[:_MOST_METRIC_TRENDS]
        },
    }
    return {"production": production, "production_charts": charts, "sparkline": _sparkline}


def _line(rows: list[dict[str, Any]], index: int, label: str, *, is_rate: bool) -> Markup | None:
    if len(rows) < 2:
        return None
    with _axes(7.2 if is_rate else 3.9) as axes:
        (_plot_rates if "pass_rate" in rows[0] else _plot)(axes, rows, index, has_interval=True)
        _by_day(axes, 6 if is_rate else 4)
        return (_svg if is_rate else _figures_svg)(axes, label)


def _sparkline(one: Series, among: list[Series]) -> Markup:
    """From 0 to the highest day of all `among`, so that lines can be compared."""
    top = max(other.rate([row]) for other in among for row in other.rows) or 1
    first = min(other.rows[0]["day"] for other in among)
    step = 200 / max((one.day - first).days, 1)
    points = [(2 + step * (r["day"] - first).days, 30 - 28 * one.rate([r]) / top) for r in one.rows]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return Markup(
        '<svg class="spark" role="img" aria-label="Failures by day" viewBox="0 0 204 32">'
        '<polyline points="{}"/><circle r="2" cx="{:.1f}" cy="{:.1f}"/></svg>'
    ).format(line, *points[-1])


def _metric_trend(overview: Overview, metric: str) -> Markup | None:
    history = [row for row in overview.metric_history if row["metric"] == metric]
    if len({row["day"] for row in history}) < 2:
        return None
    with _axes(3.9) as axes:
        for index, run in enumerate(overview.runs):
            rows = [row for row in history if row["candidate"] == run.candidate]
            _plot(axes, rows, index, has_interval=index == 0)
        _by_day(axes, 4)
        return _figures_svg(axes, "The metric by day")


def _plot(axes: Axes, rows: list[dict[str, Any]], index: int, *, has_interval: bool) -> None:
    """A day with something unresolved has a hollow mark."""
    days, colour = [row["day"].toordinal() for row in rows], _series(index)
    value, low, high = ([row[key] for row in rows] for key in ("value", "ci_low", "ci_high"))
    axes.plot(days, value, color=colour, lw=1.6, marker="o", ms=2)
    if open_ := [(row["day"].toordinal(), row["value"]) for row in rows if row.get("unresolved")]:
        axes.plot(*zip(*open_, strict=True), "o", ms=7, mfc="none", color=colour)
    if has_interval:
        axes.fill_between(days, low, high, color=colour, alpha=0.12, lw=0)


def _plot_rates(axes: Axes, rows: list[dict[str, Any]], index: int, *, has_interval: bool) -> None:
    """A day that errors or skips leave open is a bar over its range, and the line passes it by."""
    days, rates = [row["day"].toordinal() for row in rows], [Rate.of(row) for row in rows]
    line, colour = [math.nan if rate.is_open else rate.least for rate in rates], _series(index)
    axes.plot(days, line, color=colour, lw=1.6, marker="o", ms=3 if len(days) < 40 else 2)
    for day, rate in zip(days, rates, strict=True):
        if rate.is_open:
            _range(axes, day, rate, colour)
    if has_interval:
        low, high = [rate.ci_low for rate in rates], [rate.ci_high for rate in rates]
        axes.fill_between(days, low, high, color=colour, alpha=0.12, lw=0)


def _range(axes: Axes, place: float, rate: Rate, colour: str) -> None:
    ends = [rate.least, rate.most]
    axes.plot([place] * 2, ends, color=colour, lw=1.6, ls=":", marker="_", ms=9, mew=1.6)


def _figures_svg(axes: Axes, label: str) -> Markup:
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.5g}")
    return _drawn(axes, label)


def _by_day(axes: Axes, ticks: int) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True))
    axes.xaxis.set_major_formatter(lambda day, _: f"{date.fromordinal(int(day)):%-d %b}")


def _trend(overview: Overview) -> Markup | None:
    """A line for each candidate, the first with its interval. None with only one day."""
    names, results = [run.candidate for run in overview.runs], overview.history
    versions = {row["day"].toordinal(): row["dataset_version"] for row in results}
    if len(versions) < 2:
        return None
    with _axes(7.2) as axes:
        for index, name in enumerate(names):
            rows = [row for row in results if row["candidate"] == name]
            _plot_rates(axes, rows, index, has_interval=index == 0)
        changed = [day for before, day in pairwise(versions) if versions[before] != versions[day]]
        foot, mark = axes.get_xaxis_transform(), _COLOUR["muted"]
        axes.plot(changed, [0.02] * len(changed), "^", ms=4, c=mark, transform=foot, clip_on=False)
        checks = {row["day"].toordinal(): row["checks_fingerprint"] for row in results}
        edited = [day for before, day in pairwise(checks) if checks[before] != checks[day]]
        axes.plot(edited, [0.08] * len(edited), "D", ms=4, c=mark, transform=foot, clip_on=False)
        _by_day(axes, 7)
        return _svg(axes, "Pass rate by day")


def _price(overview: Overview) -> PriceChart | None:
    """Each candidate's pass rate and interval, against what its run cost."""
    runs = overview.runs
    by_cost = any(run.cost_usd for run in runs)
    # A run that lacks some calls, or that is of fewer cases, would look cheap.
    costs = [None if run.cost.is_open or run in overview.unlike else run.cost_usd for run in runs]
    values = costs if by_cost else [run.latency_ms for run in runs]
    if not (known := [value for value in values if value is not None]):
        return None
    with _axes(3.9) as axes:
        for index, (run, value) in enumerate(zip(runs, values, strict=True)):
            if value is not None:
                colour = _series(index)
                axes.plot([value] * 2, [run.ci_low, run.ci_high], color=colour, lw=2, alpha=0.45)
                if run.rate.is_open:
                    _range(axes, value, run.rate, colour)
                else:
                    axes.plot([value], [run.pass_rate], "o", color=colour, ms=7, clip_on=False)
        most = max(known) or 1
        axes.set_xlim(-0.04 * most, 1.12 * most)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda value, _: dollars(value) if by_cost else f"{value:,g} ms")
        )
        measure = "cost" if by_cost else "latency"
        unknown = [run.candidate for run, value in zip(runs, values, strict=True) if value is None]
        return PriceChart(measure, _svg(axes, f"Pass rate against {measure}"), unknown)


def _series(index: int) -> str:
    return _COLOUR[f"s{index % SERIES}"]


@contextmanager
def _axes(width: float) -> Iterator[Axes]:
    """Matplotlib's settings are global, so one chart is drawn at a time."""
    with _drawing, matplotlib.rc_context(_STYLE):
        yield Figure((width, 2.7)).add_axes((0.5 / width, 0.13, 1 - 0.7 / width, 0.83))


def _svg(axes: Axes, label: str) -> Markup:
    low, high = axes.get_ylim()
    # On a narrow axis, noise would look like news.
    axes.set_ylim(max(low - 0.05, -0.02), min(high + 0.05, 1.02))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _drawn(axes, label)


def _drawn(axes: Axes, label: str) -> Markup:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(text := io.StringIO(), format="svg", transparent=True)
    drawn = text.getvalue()
    box = re.findall(r'viewBox="[^"]*"', drawn)[0]
    body = re.sub(r"font(-family)?: [^;\"]*;?", "", drawn[drawn.index('<g id="figure_1"') :])
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    for name, colour in _COLOUR.items():
        body = body.replace(colour, f"var(--{name})")
    return Markup(f'<svg class="chart" role="img" aria-label="{label}" {box}>{body}')
