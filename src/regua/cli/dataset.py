"""regua dataset …"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from regua.cli.options import (
    HeldoutFlag,
    JsonFlag,
    ProjectOption,
    ReasonOption,
    SuiteArgument,
    open_store,
    open_suite,
)
from regua.cli.output import TerminalProgress, print_json, print_table, say, warn
from regua.common.errors import InputError
from regua.common.wording import count, shorten

app = typer.Typer(
    name="dataset", help="List, compare and export dataset versions; label, retire and purge cases."
)

_VERSION_HELP = "A version, the start of one, or a day."
_CASES_SHOWN = 40


@app.command("list")
def list_versions(
    context: typer.Context,
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Default: all.")] = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """List the versions, and the days that use each."""
    from regua.app.datasets import list_versions

    opened, store = open_store(context, project)
    versions = list_versions(store, suite and opened.suite(suite).name)
    if as_json:
        print_json(versions)
    elif not versions:
        say("There are no versions yet. Build one with: regua run")
    else:
        counts = ("n_dev", "n_heldout", "n_withheld", "n_awaiting_review")
        print_table(
            ["Suite", "Version", "Days", "Dev", "Held-out", "Withheld", "Waiting"],
            (
                [row["suite"], row["dataset_version"], _days(row["days"])]
                + [f"{row[name]:,}" for name in counts]
                for row in versions
            ),
            left=(0, 1, 2),
        )


def _days(days: list[str]) -> str:
    return "replaced" if not days else days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"


@app.command()
def diff(
    context: typer.Context,
    suite: SuiteArgument,
    old: Annotated[
        str | None, typer.Argument(help=f"{_VERSION_HELP} Default: NEW's parent.")
    ] = None,
    new: Annotated[str | None, typer.Argument(help="The same. Default: the last day's.")] = None,
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Show the cases that were added, retired or relabelled between two versions."""
    from regua.app import datasets

    store, loaded = open_suite(context, project, suite)
    changes = datasets.diff(store, loaded, old, new, heldout=heldout, reason=reason)
    if as_json:
        print_json(vars(changes) | changes.counts())
        return
    totals = ", ".join(f"{number:,} {change}" for change, number in changes.counts().items())
    say(f"{changes.old} → {changes.new}, {changes.split}: {totals}", "bold")
    # Additions are the commonest change and the least surprising, so they come last.
    cases = sorted(changes.cases, key=lambda case: case["change"] == "added")
    if cases:
        rows = (
            [case["change"], case["case_id"], shorten(case["input"], 36), _detail(case)]
            for case in cases[:_CASES_SHOWN]
        )
        print_table(["Change", "Case", "Input", "Detail"], rows, left=range(4))
    if len(cases) > _CASES_SHOWN:
        say(f"… and {len(cases) - _CASES_SHOWN:,} more; --json lists them all.", "dim")


def _detail(case: dict[str, str | None]) -> str:
    labels = (shorten(label, 12) for label in (case["old_expected"], case["new_expected"]) if label)
    detail = shorten(case["reason"], 27) or " → ".join(dict.fromkeys(labels))
    modes = [shorten(case[f"{age}_failure_mode"], 12) or "none" for age in ("old", "new")]
    if case["change"] == "relabelled" and case["old_failure_mode"] != case["new_failure_mode"]:
        return f"{detail}\nmode: {' → '.join(modes)}".strip()
    return detail


@app.command()
def export(
    context: typer.Context,
    suite: SuiteArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="jsonl, csv or parquet. Default: by FILE's name, or jsonl.")
    ] = None,
    dataset_version: Annotated[str | None, typer.Option(help=_VERSION_HELP)] = None,
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    project: ProjectOption = None,
) -> None:
    """Write a version's dev cases as a file that a source can read."""
    from regua.app import datasets

    store, loaded = open_suite(context, project, suite)
    if output and not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    version, n_cases = datasets.export(
        store,
        loaded,
        dataset_version,
        (format or (output.suffix[1:] if output else "jsonl")).lower(),
        lambda: output.open("wb") if output else nullcontext(sys.stdout.buffer),
        heldout=heldout,
        reason=reason,
    )
    if output:
        warn(f"Wrote {count(n_cases, 'case')} of {version} to {output}.", "dim")


@app.command()
def label(
    context: typer.Context,
    suite: SuiteArgument,
    case_id: Annotated[str, typer.Argument(metavar="CASE_ID")],
    expected: Annotated[str | None, typer.Option(help="The right answer.")] = None,
    failure_mode: Annotated[str | None, typer.Option(help="What goes wrong on it.")] = None,
    project: ProjectOption = None,
) -> None:
    """Give your label for a case. What reviewers settle on wins over its sources' labels."""
    from regua.app import datasets

    store, loaded = open_suite(context, project, suite)
    if obstacle := datasets.label(store, loaded, case_id, expected, failure_mode):
        say(f"Recorded your label for {case_id}, but {obstacle}.")
        return
    say(f"Labelled {case_id}. The next version has it: regua run {suite}")


@app.command()
def retire(
    context: typer.Context,
    suite: SuiteArgument,
    case_ids: Annotated[list[str], typer.Argument(metavar="CASE_ID...")],
    reason: Annotated[str, typer.Option(help="Why. It is kept for ever.")],
    undo: Annotated[bool, typer.Option("--undo", help="Bring them back.")] = False,
    project: ProjectOption = None,
) -> None:
    """Leave cases out of future versions. Published versions keep them."""
    from regua.app import datasets

    datasets.retire(*open_suite(context, project, suite), case_ids, reason, undo=undo)
    done = "Brought back" if undo else "Retired"
    say(f"{done} {count(len(set(case_ids)), 'case')}, from the next version on: regua run {suite}")


def _picks(flag: str, what: str) -> Any:
    return typer.Option(flag, help=f"{what} May be repeated.")


@app.command()
def purge(
    context: typer.Context,
    suite: SuiteArgument,
    reason: Annotated[str, typer.Option(help="Why, without naming the person. It is kept.")],
    users: Annotated[list[str] | None, _picks("--user", "Rows of this user or group.")] = None,
    ids: Annotated[list[str] | None, _picks("--id", "The source row with this id.")] = None,
    cases: Annotated[list[str] | None, _picks("--case", "All rows of this case.")] = None,
    containing: Annotated[list[str] | None, _picks("--containing", "Any that holds this.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and erase nothing.")] = False,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Erase one person's text from every file, old versions too. It cannot be undone."""
    from regua.app.purge import Person, purge_person

    store, loaded = open_suite(context, project, suite)
    person = Person(users or [], ids or [], cases or [], containing or [])
    purged = purge_person(store, loaded, person, reason, TerminalProgress(), dry_run=dry_run)
    if as_json:
        print_json(vars(purged))
        return
    done = "Would erase" if dry_run else "Erased"
    say(f"{done} {count(purged.n_rows, 'source row')} and {count(purged.n_cases, 'case')}.")
    if purged.n_shared:
        say(f"Other people also wrote {count(purged.n_shared, 'case')}; those stay in the set.")
    print_table(["Table", "Rows"], ([name, f"{n:,}"] for name, n in purged.by_table.items()))
