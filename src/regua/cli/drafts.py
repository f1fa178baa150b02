"""regua dataset draft and regua dataset paraphrase."""

from typing import TYPE_CHECKING, Annotated

import typer

from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import TerminalProgress, print_json, print_table, say
from regua.common.errors import Exit
from regua.common.values import as_text
from regua.common.wording import count, shorten

if TYPE_CHECKING:
    from regua.review.drafts import Drafted

ModelOption = Annotated[
    str | None, typer.Option(help="A LiteLLM model, or a model candidate or judge check to borrow.")
]
CountOption = Annotated[int, typer.Option("--count", min=1, max=1000, help="How many.")]


def draft(
    context: typer.Context,
    suite: SuiteArgument,
    model: ModelOption = None,
    failure_mode: Annotated[str | None, typer.Option(help="Default: the thinnest.")] = None,
    number: CountOption = 10,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Have a model draft synthetic cases for a failure mode. They wait for review."""
    from regua.app import drafts

    store, loaded = open_suite(context, project, suite)
    drafted = drafts.draft(store, loaded, model, failure_mode, number, TerminalProgress())
    _show(suite, drafted, as_json)


def paraphrase(
    context: typer.Context,
    suite: SuiteArgument,
    model: ModelOption = None,
    number: CountOption = 10,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Have a model reword dev cases, to see if a candidate only knows their wording."""
    from regua.app import drafts

    store, loaded = open_suite(context, project, suite)
    _show(suite, drafts.paraphrase(store, loaded, model, number, TerminalProgress()), as_json)


def _show(suite: str, drafted: "Drafted", as_json: bool) -> None:
    from regua.kinds.sources.file import DRAFTS_FILE

    if as_json:
        print_json(vars(drafted))
    else:
        rows = (
            [shorten(row["input"], 60), shorten(as_text(row["expected"] or ""), 34)]
            for row in drafted.rows
        )
        print_table(["Input", "Expected"], rows, left=(0, 1))
        repeats = f", and dropped {count(drafted.n_repeats, 'repeat')}" * bool(drafted.n_repeats)
        say(f"\nAdded {count(len(drafted.rows), 'draft')} to {suite}/{DRAFTS_FILE}{repeats}.")
        say(f"After regua run {suite}, they wait for a reviewer in: regua view")
        if drafted.errors:
            say(f"{len(drafted.errors):,} failed: {shorten(drafted.errors[0], 170)}", "red")
    raise typer.Exit(Exit.INCOMPLETE if drafted.errors else Exit.DONE)
