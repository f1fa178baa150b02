"""regua gate."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from regua.cli.compare import RUN_HELP, print_cases
from regua.cli.naming import side_name
from regua.cli.options import (
    HeldoutFlag,
    JsonFlag,
    ProjectOption,
    ReasonOption,
    SuiteArgument,
    open_project,
    open_suite,
)
from regua.cli.output import VERDICT_STYLES, TerminalProgress, print_json, print_table, say
from regua.errors import Exit, InputError
from regua.wording import count

if TYPE_CHECKING:
    from regua.decide.gate import Decision

_EXITS = {"pass": Exit.DONE, "fail": Exit.FAILED, "inconclusive": Exit.INCOMPLETE}


def _path(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def gate(
    context: typer.Context,
    suite: SuiteArgument,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE")],
    baseline: Annotated[str | None, _path("RUN", f"In place of the suite's. {RUN_HELP}")] = None,
    base: Annotated[str | None, _path("REF", "Gate a pull request against this git ref.")] = None,
    cache: Annotated[Path | None, _path("DIR", "With --base, keep its answers here.")] = None,
    markdown: Annotated[Path | None, _path("FILE", "Write a summary for a pull request.")] = None,
    junit: Annotated[Path | None, _path("FILE", "Write JUnit XML.")] = None,
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Decide whether a candidate may ship: exit 0 to pass, 1 to fail, 3 if inconclusive."""
    from regua.decide import reports
    from regua.decide.gate import gate_latest
    from regua.store.store import Store
    from regua.suite.branch import project_at
    from regua.versions.looks import log_look, require_allowance

    store, loaded = open_suite(context, project, suite)
    if base is not None and (heldout or baseline):
        raise InputError("--base takes its baseline from that branch, and reads only the dev side.")
    if cache and (base is None or str(cache.resolve()) == store.location):
        raise InputError("--cache goes with --base, and is a folder other than the store.")
    for file in filter(None, (markdown, junit)):
        file.parent.mkdir(parents=True, exist_ok=True)
    if heldout:
        require_allowance(store, loaded, reason)
    if base is None:
        split = "heldout" if heldout else "dev"
        decision = gate_latest(store, loaded, candidate, split, baseline, TerminalProgress())
        if heldout and decision.run:
            log_look(store, loaded, "gate", candidate, reason)
    else:
        from regua.pipelines.pull_request import gate_change

        with ExitStack() as stack:
            main = stack.enter_context(project_at(open_project(context, project), base)).suite(
                suite
            )
            scratch = Store(cache or stack.enter_context(TemporaryDirectory()))
            decision = gate_change(store, scratch, main, loaded, candidate, TerminalProgress())
    if markdown:
        markdown.write_text(reports.markdown(decision), encoding="utf-8")
    if junit:
        junit.write_bytes(reports.junit(decision))
    print_json(decision.summary()) if as_json else _print_decision(decision)
    raise typer.Exit(_EXITS[decision.verdict])


def _print_decision(decision: "Decision") -> None:
    run, comparison = decision.run, decision.comparison
    place = [
        decision.suite,
        *([str(run.day), run.dataset_version, side_name(run.split)] if run else []),
    ]
    say(" · ".join(place), "bold")
    if comparison:
        say(comparison.conclusion)
        if comparison.left_out:
            say(f"Left out {count(comparison.left_out, 'case')} that the two runs do not share.")
    for one in decision.runs:
        if (attempts := (one is run and decision.attempts) or one.attempt) > 1:
            say(f"{one.candidate} has had {attempts} attempts on this day.", "yellow")
        if one.unresolved:
            say(f"{one.candidate} has {count(one.unresolved, 'unresolved trial')}.", "bold red")
    if decision.gap:
        say(str(decision.gap))
    say()
    print_table(
        ["Rule", "Verdict", "Why"],
        ([r.name, Text(r.verdict, VERDICT_STYLES[r.verdict]), r.reason] for r in decision.rules),
        left=range(3),
    )
    print_cases("Broken", decision.broken)
    say(f"\nGate for {decision.candidate}: {decision.verdict}", VERDICT_STYLES[decision.verdict])
