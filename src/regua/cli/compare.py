"""regua compare and regua power."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regua.cli.changes import print_diff, with_its_model
from regua.cli.measures import METADATA_SHOWN, STANDS_OUT, print_metric_differences
from regua.cli.naming import slice_names, split_name
from regua.cli.options import (
    HeldoutFlag,
    JsonFlag,
    ProjectOption,
    ReasonOption,
    SuiteArgument,
    open_suite,
    parse_share,
)
from regua.cli.output import print_json, print_table, say
from regua.common.errors import Exit
from regua.common.wording import (
    amount,
    count,
    p_text,
    percent,
    shorten,
    traffic_note,
)

if TYPE_CHECKING:
    from regua.analysis.compare import Comparison
    from regua.analysis.difference import Difference, TrafficDifference
    from regua.app.compare import NamedComparison
    from regua.suite.model import Suite

RUN_HELP = "A candidate, CANDIDATE~1, CANDIDATE@DAY, CANDIDATE@VERSION or a run id."
_CASES_SHOWN = 10


def compare(
    context: typer.Context,
    suite: SuiteArgument,
    base: Annotated[str, typer.Argument(metavar="BASE", help=RUN_HELP)],
    candidates: Annotated[list[str], typer.Argument(metavar="CANDIDATE...", help="The same.")],
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """CANDIDATE minus BASE, paired on the same cases."""
    from regua.app.compare import compare_named

    store, loaded = open_suite(context, project, suite)
    found = compare_named(store, loaded, base, candidates, heldout=heldout, reason=reason)
    if as_json:
        rows = [one.row() for one in found]
        print_json(rows if len(rows) > 1 else rows[0])
    else:
        for one in found:
            _print_comparison(loaded, one)
    if any(one.comparison.whole.unresolved for one in found):
        raise typer.Exit(Exit.INCOMPLETE)


def _print_comparison(suite: "Suite", found: "NamedComparison") -> None:
    one, flipped, gap, settings = found.comparison, found.flipped, found.gap, found.settings
    (base, name), whole = one.names, one.whole
    versions = " → ".join(dict.fromkeys([one.base.dataset_version, one.run.dataset_version]))
    cases = f"{whole.origin} {split_name(one.run.split)} cases"
    say(f"\n{name} against {base} · {versions} · {cases}", "bold")
    if one.left_out:
        say(f"Left out {count(one.left_out, 'case')} that the two versions do not share unchanged.")
    if one.n_compared > 1:
        say(f"The interval and p-value of all cases allow for {one.n_compared} candidates.")
    print_diff(settings)
    say()
    sides = (
        (with_its_model(base, settings.base_model), whole.rates[0], one.base),
        (with_its_model(name, settings.model), whole.rates[1], one.run),
    )
    print_table(
        ["", "Pass rate", "Cost", "Median latency"],
        (
            [label, str(rate), str(run.cost), _milliseconds(run.latency_ms)]
            for label, rate, run in sides
        ),
    )
    say()
    headers = ["", "Cases", "Fixed", "Broken", "Points", "Interval", "p"]
    print_table(headers, _differences(suite, one))
    if any(map(one.stands_out, metadata := one.metadata_slices)):
        say(f"{STANDS_OUT} The two clearly differ there.", "dim")
    if len(metadata) > METADATA_SHOWN:
        say(f"… and {len(metadata) - METADATA_SHOWN:,} more slices; --json has them all.", "dim")
    if one.traffic and one.run.has_repeats:
        say(traffic_note(vars(one.run)), "dim")
    print_metric_differences(one)
    for change in ("broken", "fixed"):
        print_cases(
            change.title(), [row for row in flipped if row["change"] == change], one.run.has_repeats
        )
    say(f"\n{gap}\n{one.conclusion}" if gap else f"\n{one.conclusion}", "bold")


def _differences(suite: "Suite", one: "Comparison") -> Iterator[list[str]]:
    def by_traffic(part: "TrafficDifference | None") -> Iterator[list[str]]:
        if part and one.run.has_repeats:
            ends = part.change.interval()
            yield ["  by traffic", count(part.rows, "row"), "", "", str(part.change), ends, ""]

    yield ["all cases", *_cells(one.whole)]
    yield from by_traffic(one.traffic)
    metadata = one.metadata_slices
    for key, label in slice_names(suite, [k for k in one.slices if k not in metadata]).items():
        yield [label, *_cells(one.slices[key])]
    for key in metadata[:METADATA_SHOWN]:
        label = shorten(f"{key[0].removeprefix('metadata.')} = {key[1]}", 32)
        cells = _cells(one.slices[key]) if key in one.slices else ["0", *[""] * 5]
        yield [label + f" {STANDS_OUT}" * one.stands_out(key), *cells]
        yield from by_traffic(one.slices_by_traffic.get(key))


def print_cases(title: str, rows: list[dict[str, Any]], has_repeats: bool | None) -> None:
    if rows:
        say()
        shown, headers = rows[:_CASES_SHOWN], [title, "Input", "Why it failed"]
        width = 32 if has_repeats else 38
        cells = [
            [r["case_id"], shorten(r["input"], width), shorten(r["reason"], width)] for r in shown
        ]
        for line, row in zip(cells, shown, strict=True) if has_repeats else ():
            line.append(percent(row["traffic_share"] or 0))
        print_table(headers + ["Traffic"] * bool(has_repeats), cells, left=range(3))
    if len(rows) > _CASES_SHOWN:
        say(f"… and {len(rows) - _CASES_SHOWN:,} more; --json lists them all.", "dim")


def _cells(part: "Difference") -> list[str]:
    counts = map(amount, (part.n, part.fixed, part.broken))
    return [
        *counts,
        str(part.change),
        part.change.interval(),
        p_text(part.p_value),
    ]


def _milliseconds(latency: float | None) -> str:
    return "–" if latency is None else f"{latency:,.0f} ms"


def _share(what: str) -> Any:
    return typer.Option(metavar="SHARE", help=f"{what}, as 0.8 or 80%.")


def power(
    context: typer.Context,
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Read its runs.")] = None,
    diff: Annotated[str, _share("The difference to detect")] = "3%",
    rate: Annotated[str | None, _share("The baseline's pass rate")] = None,
    flips: Annotated[str | None, _share("The cases on which two candidates disagree")] = None,
    power: Annotated[str, _share("The chance of detecting it")] = "80%",
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Say how many cases a difference needs, and what a suite can detect today."""
    from regua.app.power import size_needed

    chance = parse_share(power, "--power")
    found = size_needed(
        parse_share(diff, "--diff"),
        None if rate is None else parse_share(rate, "--rate"),
        None if flips is None else parse_share(flips, "--flips"),
        chance,
        open_suite(context, project, suite) if suite else None,
    )
    if as_json:
        print_json(asdict(found))
        return
    change = f"{percent(found.rate)} → {percent(found.rate + found.diff)}"
    say(f"To detect {change} with a chance of {chance:.0%} takes, in independent cases:")
    say(f"  {found.paired:>7,} if both run the same cases, and {percent(found.flips)} of them flip")
    say(f"  {found.unpaired:>7,} each, if they run different cases")
    if found.assumed:
        say(
            f"That assumes --{' and --'.join(found.assumed)}: there is no run to read it from.",
            "dim",
        )
    if found.n_cases is not None:
        worth = f"{count(found.n_cases, 'dev case')}, worth about {found.effective_size:,.0f}"
        least = (
            f"{found.smallest_diff * 100:.1f} points or more" if found.smallest_diff else "nothing"
        )
        say(f"{suite} has {worth} independent ones, and can detect {least}.", "bold")
