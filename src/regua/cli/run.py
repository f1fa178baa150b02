"""regua run and regua backfill."""

from typing import Annotated

import typer

from regua.cli.options import (
    CandidatesOption,
    DryRunFlag,
    HeldoutFlag,
    JsonFlag,
    ProjectOption,
    ReasonOption,
    SuiteArgument,
    open_store,
)
from regua.common import clock
from regua.common.clock import parse_day
from regua.evaluation.request import RunRequest

ModelsOption = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="MODEL", help="Add a LiteLLM model. May be repeated."),
]


def run(
    context: typer.Context,
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Default: all.")] = None,
    candidates: CandidatesOption = None,
    models: ModelsOption = None,
    heldout: HeldoutFlag = False,
    reason: ReasonOption = None,
    dataset_version: Annotated[
        str | None, typer.Option(help="Run on this version, or a day's, and pull nothing.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask again what was answered.")] = False,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Pull feedback, build today's dataset, and evaluate the candidates on it."""
    from regua.cli.running import carry_out

    today = clock.today()
    request = RunRequest(
        first=today,
        last=today,
        candidates=candidates or [],
        models=models or [],
        heldout=heldout,
        reason=reason,
        dataset_version=dataset_version,
        fresh=fresh,
    )
    raise typer.Exit(carry_out(*open_store(context, project), suite, request, dry_run, as_json))


def backfill(
    context: typer.Context,
    suite: SuiteArgument,
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first day, UTC.")],
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="The last day.")] = "today",
    candidates: CandidatesOption = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Run over past days. With --candidate, each day keeps its published version."""
    from regua.cli.running import carry_out

    request = RunRequest(parse_day(first), parse_day(last), candidates or [], backfill=True)
    raise typer.Exit(carry_out(*open_store(context, project), suite, request, dry_run, as_json))
