"""What `regua run` and `regua backfill` print of the monitor."""

from typing import Any

from rich.text import Text

from regua.cli.output import print_table, say
from regua.common.figures import Rate
from regua.common.wording import count, figure, figure_span, percent, shorten

Row = dict[str, Any]


def print_production(days: list[Row] | None) -> None:
    """None if the suite was not monitored."""
    if days is None:
        return
    if not days:
        say("\nThe monitor found no production row with a time in those days.", "yellow")
        return
    say(f"\nProduction of {days[0]['suite']}, row by row", "bold")
    print_table(
        ["Day", "Rows", "Sampled", "Pass rate", "95% interval", "Error", "Skip", "Thumbs-down"],
        map(_cells, days),
    )
    last = days[-1]
    checks = [row for row in last["slices"] if row["dimension"] == "check" and row["failed"]]
    if failing := sorted(checks, key=lambda row: -row["failed"])[:5]:
        each = (f"{row['value']} {row['failed']:,} of {row['n']:,}" for row in failing)
        say(f"Dev rows that fail on {last['day']}: {', '.join(each)}")
    for row in last["metrics"]:
        open_ = f", and {row['unresolved']:,} unresolved" * bool(row["unresolved"])
        value = f"{figure(row['value'])} ({figure_span(row['ci_low'], row['ci_high'])})"
        say(f"{row['metric']} on {last['day']}: {value} on {count(row['n'], 'row')}{open_}")
    if last["filtered"]:
        say(f"That is after the where or sample of {', '.join(last['filtered'])}.", "yellow")
    for day in days:
        shown = day["shifts"][: 3 if day is last else 1]
        more = f" (--json has all {len(day['shifts'])}.)" * (shown != day["shifts"])
        for shift in shown:
            say(f"A shift on {day['day']} · {shift}.{more * (shift is shown[-1])}", "bold red")
    if errored := [day for day in days if day["errored"]]:
        rows = count(sum(day["errored"] for day in errored), "sampled row")
        say(
            f"Errors left {rows} unresolved. The same command asks only for what is missing.",
            "red",
        )
    day = errored[-1] if errored else last
    for one in day["problems"]:
        say(
            f"  {one['n']:,} × {one['status']} in dev on {day['day']}: {shorten(one['reason'], 99)}"
        )


def _cells(row: Row) -> list[str | Text]:
    rate = [str(Rate.of(row)), Rate.of(row).interval()] if row["n"] else ["–", "–"]
    thumbs = row["rated"] and f"{percent(row['rated_down'] / row['rated'])} of {row['rated']:,}"
    return [
        f"{row['day']}{' so far' * row['is_partial']}",
        *(f"{row[name]:,}" for name in ("n_rows", "n")),
        *rate,
        *(Text(f"{row[name]:,}", "bold red" * bool(row[name])) for name in ("errored", "skipped")),
        thumbs or "–",
    ]
