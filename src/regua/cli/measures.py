"""Prints metrics, rates by traffic and metadata slices: of runs, and of a comparison."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.text import Text

from regua.cli.output import print_table, say
from regua.common.figures import Change, Rate
from regua.common.wording import (
    count,
    figure,
    figure_span,
    shorten,
    traffic_note,
)

if TYPE_CHECKING:
    from regua.analysis.compare import Comparison
    from regua.app.details import RunDetails

CANDIDATES_ACROSS = 4
METADATA_SHOWN = 12
STANDS_OUT = "*"
_DETAILS_SHOWN, _CHANGED_DETAILS_SHOWN = 3, 8
_STYLES = {"better": "green", "worse": "red"}


def print_traffic(runs: "list[RunDetails]") -> None:
    if not (weighed := [r for r in runs if r.result["has_repeats"] and r.result["traffic_rows"]]):
        return

    def cells(run: "RunDetails") -> list[str]:
        row, against = run.result, run.against_baseline
        own = [row["candidate"], str(rate := Rate.by_traffic(row)), rate.interval()]
        if not against or against["traffic_diff"] is None:
            return [*own, "", ""]
        return [*own, str(change := Change.by_traffic(against)), change.interval()]

    rows = [cells(run) for run in weighed]
    headers = ["By traffic", "Pass rate", "95% interval"]
    headers += ["Points", "Interval"] * any(row[-1] for row in rows)
    say()
    print_table(headers, (row[: len(headers)] for row in rows))
    say(traffic_note(weighed[0].result), "dim")


def print_metadata(runs: "list[RunDetails]") -> None:
    from regua.app.details import metadata_slices

    for shown in _groups(runs):
        if not (slices := metadata_slices(shown)):
            continue
        names, origin = [run.result["candidate"] for run in shown], shown[0].result["origin"]
        has_repeats, rows = shown[0].result["has_repeats"], []
        for label, own in list(slices.items())[:METADATA_SHOWN]:
            first = next(iter(own.values()))
            title = shorten(label, 32) + " (synthetic)" * (first["origin"] != origin)
            rows.append([title, f"{first['n_cases']:,}", *(_by_case(own.get(n)) for n in names)])
            if has_repeats and first["traffic_rows"]:
                weighed = (_by_traffic(own.get(name)) for name in names)
                rows.append(["  by traffic", count(first["traffic_rows"], "row"), *weighed])
        say()
        print_table(["By metadata", "Cases", *names], rows)
        if any(row["stands_out"] for own in slices.values() for row in own.values()):
            say(f"{STANDS_OUT} It clearly differs from that candidate's other cases.", "dim")
        if len(slices) > METADATA_SHOWN:
            say(f"… and {len(slices) - METADATA_SHOWN:,} more in the slices view.", "dim")


def _by_case(row: dict[str, Any] | None) -> Text:
    if not (row and row["n_cases"]):
        return Text("–")
    cell = Rate.of(row).with_interval()
    return Text(f"{STANDS_OUT} {cell}", "bold") if row["stands_out"] else Text(cell)


def _by_traffic(row: dict[str, Any] | None) -> str:
    if not (row and row["traffic_rows"]):
        return "–"
    return Rate.by_traffic(row).with_interval()


def print_metrics(runs: "list[RunDetails]") -> None:
    for shown in _groups(runs, CANDIDATES_ACROSS - 1):
        columns = [
            {row["metric"]: _metric(row, run.result["n_trials"]) for row in run.metrics}
            for run in shown
        ]
        if names := list(dict.fromkeys(name for column in columns for name in column)):
            say()
            print_table(
                ["Metric (95% interval)", *(run.result["candidate"] for run in shown)],
                ([name, *(column.get(name, "") for column in columns)] for name in names),
            )
    for run in (run for run in runs if run.metrics):
        candidate = run.result["candidate"]
        weak = (f"{shorten(r['metric'], 50)} {r['value']:.2f}" for r in run.weakest(_DETAILS_SHOWN))
        mixed = (
            f"{shorten(row['expected'], 30)} → {shorten(row['predicted'], 30)} ({row['n']:,})"
            for row in run.confusions(_DETAILS_SHOWN)
        )
        for what, listed in (("is weakest on", ", ".join(weak)), ("confuses", ", ".join(mixed))):
            if listed:
                say(f"{candidate} {what}: {listed}")
        lacking = {row["metric"].partition(".")[0]: row["unresolved"] for row in run.metrics}
        for name in filter(lacking.get, lacking):
            why = shorten(run.unmeasured.get(name), 170)
            trials = f"{name} could not measure {count(lacking[name], 'trial')} of {candidate}"
            say(f"{trials}. The commonest reason: {why}" if why else f"{trials}.", "red")


def _metric(row: dict[str, Any], n_trials: int) -> Text:
    cell = Text(figure(row["value"]))
    if row["value"] is not None:
        cell.append(f" ({figure_span(row['ci_low'], row['ci_high'])})")
    if row["n"] < n_trials:
        cell.append(f"\non {row['n']:,} of {n_trials:,}", "dim")
    if row["unresolved"]:
        cell.append(f"\n{row['unresolved']:,} unresolved", "bold red")
    return cell


def print_metric_differences(comparison: "Comparison") -> None:
    """Of classes and fields, those that have clearly changed."""
    main = [one for one in comparison.metrics if not one.is_detail]
    changed = [one for one in comparison.metrics if one.is_detail and one.verdict != "unclear"]
    if not main:
        return
    shown = main + sorted(changed, key=lambda one: one.gains or ())[:_CHANGED_DETAILS_SHOWN]
    say()
    print_table(
        ["Metric", "Baseline", "Candidate", "Difference", "Interval", ""],
        (
            [
                shorten(one.metric, 32),
                *(figure(one.base_value), figure(one.value), figure(one.diff, "+")),
                figure_span(one.ci_low, one.ci_high, "+"),
                Text(f"{one.unresolved:,} unresolved", "bold red")
                if one.unresolved
                else Text(f"{one.left_out:,} in one run only", "yellow")
                if one.left_out
                else Text(one.verdict, _STYLES.get(one.verdict, "dim")),
            ]
            for one in shown
        ),
        left=(0, 5),
    )
    if more := len(comparison.metrics) - len(shown):
        say(f"--json has {more:,} more, of single classes and fields.", "dim")


def _groups(
    runs: "list[RunDetails]", size: int = CANDIDATES_ACROSS
) -> "Iterator[list[RunDetails]]":
    return (runs[start : start + size] for start in range(0, len(runs), size))
