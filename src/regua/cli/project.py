"""regua init, schema, serve and worker."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from regua.cli.options import ProjectOption, open_project
from regua.cli.output import say, warn
from regua.common.errors import InputError, needing_extra


def init(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: this folder.")
    ] = None,
    example: Annotated[
        str, typer.Option(help="The suite to start from: triage, support or refunds.")
    ] = "triage",
    project: ProjectOption = None,
) -> None:
    """Write a working project, with an example suite to edit."""
    from regua.suite.scaffold import init_project

    folder = folder or project or context.obj or Path()
    suite = init_project(folder, example)
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    say(f"Wrote {suite}. Its data is synthetic; point sources in suite.yaml at your own.")
    say(f"Next: {enter}regua run")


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
