"""regua init, schema, serve and worker."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from regua.cli.options import ProjectOption, open_project
from regua.cli.output import TerminalProgress, print_table, say, warn
from regua.common.errors import InputError, needing_extra
from regua.common.wording import count, shorten


def init(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: this folder.")
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            help="The suite to start from: triage (the default), support, refunds, faq or receipts."
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Start from your own rows, such as a CSV."),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Write a working project: an example suite to edit, or one for your own file."""
    from regua.suite.scaffold import init_project

    folder = folder or project or context.obj or Path()
    if file and example:
        raise InputError("Give --from or --example, and not both.")
    if file:
        run = f"regua run {_start_from(folder, file)}"
    else:
        suite, run = init_project(folder, example or "triage"), "regua run"
        say(f"Wrote {suite}. Its data is synthetic; point sources in suite.yaml at your own.")
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    say(f"Next: {enter}{run}")


def _start_from(folder: Path, file: Path) -> str:
    from regua.app.starting import start_from

    started = start_from(folder, file, TerminalProgress())
    guess, counts = started.guess, started.counts
    say(f"Wrote {started.folder / 'suite.yaml'}, beside a copy of {file.name}.\n")
    chosen = [[name, column] for name, column in guess.fields.items() if column]
    chosen += [["metadata", column] for column in guess.metadata]
    print_table(["Field", "Column"], chosen, left=(0, 1))
    say()
    if guess.unused:
        say(f"Not read: {shorten(', '.join(guess.unused), 400)}.")
    for note in guess.notes:
        say(note, "yellow")
    if not guess.fields.get("expected"):
        say("No column looks like a label, so its one check is a placeholder.", "yellow")
    if not guess.fields.get("output"):
        say("No column holds the product's answers, so its candidate is a placeholder.", "yellow")
    waiting = f", and {counts['n_awaiting_review']:,} that wait for a label"
    cases = f"{count(counts['n_dev'], 'dev case')} and {counts['n_heldout']:,} held out"
    say(f"That gives {cases}{waiting * bool(counts['n_awaiting_review'])}.")
    say("The copy holds users' text: keep it out of git if that is personal.", "dim")
    return started.folder.name


def schema() -> None:
    """Print the JSON Schema of suite.yaml, for editors."""
    from regua.suite.scaffold import packaged_schema

    print(packaged_schema().read_text(encoding="utf-8"), end="")


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The web server's port.")] = 3000,
    host: Annotated[str, typer.Option(help="Its address. Dagster has no login.")] = "127.0.0.1",
    project: ProjectOption = None,
) -> None:
    """Start Dagster's web server and daemon, which run the schedules."""
    from regua.pipelines.serve import serve

    opened = open_project(context, project)
    for error in opened.suites()[1].values():
        warn(str(error), "red")
    serve(opened, host, port)


def worker(
    context: typer.Context,
    steps: Annotated[int, typer.Option(min=1, help="How many steps it runs at once.")] = 2,
    project: ProjectOption = None,
) -> None:
    """Run the steps that regua serve hands out through REGUA_REDIS."""
    from regua.calls.state import redis_url

    opened = open_project(context, project)
    opened.suite_names()
    if not redis_url():
        raise InputError("Set REGUA_REDIS to the URL that regua serve has: redis://HOST:6379/0.")
    with needing_extra("workers", "regua worker"):
        from regua.pipelines.workers import work
    warn("Waiting for steps. Ctrl-C lets those in hand finish first.", "dim")
    work(opened, steps)
