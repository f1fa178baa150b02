"""regua experiment …"""

from pathlib import Path
from typing import Annotated, Any

import typer

from regua.cli.options import (
    JsonFlag,
    ProjectOption,
    ReasonOption,
    SuiteArgument,
    open_store,
    open_suite,
)
from regua.cli.output import TerminalProgress, print_json, print_table, say
from regua.common.errors import Exit
from regua.common.figures import Change
from regua.common.wording import amount, count, dollars, p_text, points, points_span, shorten

app = typer.Typer(
    name="experiment", help="Keep a ledger of what was tried, what it gave, and what was decided."
)
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The experiment's name.")]
WhyOption = Annotated[str, typer.Option(help="Why. It is kept for ever.")]


@app.command()
def add(
    context: typer.Context,
    suite: SuiteArgument,
    name: NameArgument,
    hypothesis: Annotated[str, typer.Option(help="What you expect, and why.")],
    candidate: Annotated[str, typer.Option(help="What is being tried.")],
    baseline: Annotated[str | None, typer.Option(help="Default: the suite's.")] = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Register a hypothesis, before it is measured."""
    from regua.app.experiments import add

    store, loaded = open_suite(context, project, suite)
    _show(add(store, loaded, name, hypothesis, candidate, baseline, TerminalProgress()), as_json)


@app.command()
def measure(
    context: typer.Context,
    suite: SuiteArgument,
    name: NameArgument,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Run both on the held-out cases, and record the effect. It is one look."""
    from regua.app.experiments import measure

    store, loaded = open_suite(context, project, suite)
    entry = measure(store, loaded, name, reason, TerminalProgress())
    _show(entry, as_json)
    raise typer.Exit(Exit.INCOMPLETE if entry["unresolved"] else Exit.DONE)


def _closing(verb: str) -> None:
    def command(
        context: typer.Context,
        suite: SuiteArgument,
        name: NameArgument,
        reason: WhyOption,
        as_json: JsonFlag = False,
        project: ProjectOption = None,
    ) -> None:
        from regua.app.experiments import close

        store, _ = open_suite(context, project, suite)
        _show(close(store, suite, name, keep=verb == "keep", reason=reason), as_json)

    app.command(verb, help=f"Record the decision to {verb} it.")(command)


_closing("keep")
_closing("kill")


@app.command()
def live(
    context: typer.Context,
    suite: SuiteArgument,
    name: NameArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="With columns arm, n, successes.")],
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Attach the result of a live A/B test."""
    from regua.app.experiments import attach_live_result

    _show(attach_live_result(*open_suite(context, project, suite), name, file), as_json)


@app.command()
def show(
    context: typer.Context,
    suite: SuiteArgument,
    name: NameArgument,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Show one entry."""
    from regua.app.experiments import find_entry

    _show(find_entry(open_suite(context, project, suite)[0], suite, name), as_json)


@app.command("list")
def list_entries(
    context: typer.Context,
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Default: all.")] = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """List the entries."""
    from regua.app.experiments import entries

    opened, store = open_store(context, project)
    found = entries(store, suite and opened.suite(suite).name)
    if as_json:
        print_json(found)
        return
    if not found:
        say("The ledger is empty. Start an entry with: regua experiment add")
        return
    print_table(
        ["Suite", "Experiment", "Status", "Points", "z", "Spent", "Live", "Hypothesis"],
        (
            [
                *(entry[name] for name in ("suite", "experiment", "status")),
                *(
                    ["–"] * 2
                    if entry["diff"] is None
                    else [str(Change.of(entry)), f"{entry['z']:.1f}"]
                ),
                dollars(entry["usd_spent"]),
                "no gain"
                if entry["gain_missing_online"] and entry["verdict"] == "better"
                else "–"
                if entry["live_n"] is None
                else points(entry["live_diff"]),
                shorten(entry["hypothesis"], 26),
            ]
            for entry in found
        ),
        left=(0, 1, 2, 7),
    )


def _show(entry: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(entry)
        return
    say("{experiment} · {candidate} against {baseline} · {status}".format_map(entry), "bold")
    say(f"Hypothesis: {entry['hypothesis']}")
    if entry["diff"] is not None:
        say(
            f"Held-out: {entry['verdict']}, {Change.of(entry)} points "
            f"({points_span(entry['ci_low'], entry['ci_high'])}), z {entry['z']:.2f}, "
            f"p {p_text(entry['p_value'])}; {amount(entry['fixed'])} fixed and "
            f"{amount(entry['broken'])} broken of {entry['n']:,}"
        )
        if entry["unresolved"]:
            say(f"{count(entry['unresolved'], 'trial')} unresolved. Measure it again.", "red")
    if entry["tokens_spent"] or entry["usd_spent"]:
        is_sure = entry["verdict"] == "better" and not entry["unresolved"]
        each = f", {dollars(entry['usd_per_point'])} a point" * bool(
            entry["usd_per_point"] and is_sure
        )
        tokens = count(entry["tokens_spent"] or 0, "token")
        say(f"Spent: {tokens}, {dollars(entry['usd_spent'])}{each}")
    if entry["extra_tokens"] is not None:
        say(f"Each answer takes {entry['extra_tokens']:+,.0f} tokens against the baseline's.")
    if entry["reason"]:
        say(
            f"Decided by {entry['decided_by']} on {entry['decided_at']:%Y-%m-%d}: {entry['reason']}"
        )
    if entry["live_n"]:
        interval = points_span(entry["live_ci_low"], entry["live_ci_high"])
        say(f"Live: {points(entry['live_diff'])} points ({interval}) on {entry['live_n']:,}")
    if entry["gain_missing_online"] and entry["verdict"] == "better":
        too_small = " The live test is too small to rule it out." * (
            entry["live_ci_high"] >= entry["diff"]
        )
        say(f"The offline gain did not show up online.{too_small}", "yellow")
