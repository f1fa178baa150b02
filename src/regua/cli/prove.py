"""regua prove."""

from typing import TYPE_CHECKING

import typer
from rich.text import Text

from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import VERDICT_STYLES, TerminalProgress, print_json, print_table, say
from regua.common.errors import Exit
from regua.common.wording import count, percent, shorten, span

if TYPE_CHECKING:
    from regua.analysis.proofs.prove import Proof

_CASES_SHOWN = 10


def prove(
    context: typer.Context,
    suite: SuiteArgument,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Show that each check passes the right answers and can fail; else exit 1."""
    from regua.app.prove import prove_checks

    proof = prove_checks(*open_suite(context, project, suite), TerminalProgress())
    if as_json:
        print_json(proof.summary())
    else:
        _print_proof(proof)
    raise typer.Exit(Exit.DONE if proof.holds else Exit.FAILED)


def _print_proof(proof: "Proof") -> None:
    say(f"{proof.suite} · {proof.dataset_version}", "bold")
    say(f"{count(proof.n_cases, 'dev case')}, {proof.n_references:,} with a reference answer\n")
    print_table(
        ["Check", "Proof", "References passed", "Goes red on"],
        (
            [
                check.check_name,
                Text(
                    *(
                        ("holds", VERDICT_STYLES["pass"])
                        if check.holds
                        else ("fails", VERDICT_STYLES["fail"])
                    )
                ),
                f"{check.n_references - check.references_failed:,} of {check.n_references:,}",
                ", ".join(check.failed_on) or "nothing",
            ]
            for check in proof.checks
        ),
        left=(0, 1, 3),
    )
    for check in proof.checks:
        if check.missed:
            say(f"{check.check_name} does not fail on its {', '.join(check.missed[:5])}.", "red")
        elif not check.failed_on:
            say(f"{check.check_name} was never seen to fail. Give it fails_on examples.", "red")
    if rejected := proof.rejected_references:
        say()
        print_table(
            ["Reference not passed", "Check", "Status", "Why"],
            (
                [r["case_id"], r["check_name"], r["status"], shorten(r["reason"], 44)]
                for r in rejected[:_CASES_SHOWN]
            ),
            left=range(4),
        )
        say("Mend the label or the check. If expected is not a whole answer, set reference.", "red")
    say()
    print_table(
        ["Trivial candidate", "Pass rate", "95% interval"],
        (
            [r["candidate"], percent(r["pass_rate"]), span(r["ci_low"], r["ci_high"])]
            for r in proof.trivial
        ),
    )
    for row in proof.trivial:
        if cases := row["passed_without_acting"]:
            tasks = f"{count(len(cases), 'task')} that need an action, such as {cases[0]}"
            say(f"An agent that {row['candidate']} passes {tasks}. Check the outcome.", "red")
    for warning in proof.warnings:
        say(warning, "yellow")
