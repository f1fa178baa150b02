"""regua explain, and its top groups at the end of a run."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from regua.cli.compare import RUN_HELP
from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import TerminalProgress, print_json, print_table, say
from regua.common.values import as_input, user_words
from regua.common.wording import count, percent, shorten

if TYPE_CHECKING:
    from regua.app.explain import Explanation
    from regua.store.store import Store

_CASES_SHOWN, _SUSPECTS_SHOWN, _GROUPS_AFTER_A_RUN = 2, 5, 2
_TITLES = {"check": "Failed check", "reason": "Reason", "confusion": "Confusion"}


def explain(
    context: typer.Context,
    suite: SuiteArgument,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help=RUN_HELP)],
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="Only what this run passes: what broke.")
    ] = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Find the groups of dev cases that account for the failures, and labels that may be wrong."""
    from regua.app.explain import explain

    found = explain(*open_suite(context, project, suite), candidate, against, TerminalProgress())
    if as_json:
        print_json(found.summary())
        return
    say(f"{found.run.suite} · {found.run.day} · {found.run.dataset_version}", "bold")
    say(f"{found.headline} {found.conclusion}".strip())
    if found.caveat:
        say(found.caveat, "red")
    _print_groups(found)
    _print_reasons(found)
    _print_suspects(found)


def _print_groups(found: "Explanation") -> None:
    groups, rest, failed = found.grouped.groups, found.grouped.rest, found.grouped.failed
    titles = [f"{n}. Where {group.description}" for n, group in enumerate(groups, 1)]
    parts = [*zip(titles, groups, strict=True), ("The rest" if groups else "Some to read", rest)]
    if groups:
        say()
        print_table(
            ["Cases", "In all", "Broken" if found.base else "Failing", "Rate (95%)", "Share"],
            (
                [
                    title,
                    f"{p.n_cases:,}",
                    f"{p.failed:,}",
                    p.rate_text,
                    percent(p.failed / failed, 0),
                ]
                for title, p in parts
            ),
        )
        say("A case counts in the first group that it fits.", "dim")
    for title, part in parts:
        if part.failed:
            say(f"\n{title}", "bold")
        for row in found.examples(part)[: _CASES_SHOWN if groups else None]:
            say(f"  {row['case_id']}  {_asked(row['input'], 96 - len(row['case_id']))}")
            say("    " + shorten(f"{row['check_name']}: {row['reason']}", 96), "dim")


def _print_reasons(found: "Explanation") -> None:
    if found.reasons:
        say()
        print_table(
            ["Commonest", "These are counted, and not tested", "Cases"],
            ([_TITLES[one.kind], one.description, f"{one.n_cases:,}"] for one in found.reasons),
            left=(0, 1),
        )


def _print_suspects(found: "Explanation") -> None:
    if not found.suspects:
        return
    labels = count(len(found.suspects), "label")
    say(f"\n{labels} may be wrong: independent candidates agree on another answer.", "bold")
    print_table(
        ["Case", "Input", "Label", "They say"],
        (
            [
                one.case_id,
                _asked(one.input, 34),
                shorten(one.expected, 40),
                shorten(one.suggested, 40),
            ]
            for one in found.suspects[:_SUSPECTS_SHOWN]
        ),
        left=range(4),
    )
    say("Nothing was relabelled. They wait in the review queue of: regua view", "dim")


def _asked(input: str, width: int) -> str:
    return shorten(user_words(as_input(input)), width)


def print_top_groups(store: "Store", results: list[dict[str, Any]]) -> None:
    from regua.app.explain import groups_of

    for result in results:
        if result["split"] != "dev" or not result["failed"]:
            continue
        if not (found := groups_of(store, result["run_id"])).groups:
            continue
        command = f"regua explain {result['suite']} {result['candidate']}"
        say(f"\nWhere {result['candidate']} fails ({command})", "bold")
        for group in found.groups[:_GROUPS_AFTER_A_RUN]:
            say(
                f"  Where {group.description}: {group.failed:,} of {count(group.n_cases, 'case')}, "
                f"{percent(group.share, 0)} of its failures"
            )
