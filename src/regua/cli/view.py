"""regua view and regua report."""

from pathlib import Path
from typing import Annotated

import typer

from regua.cli.options import ProjectOption, SuiteArgument, open_project, open_suite
from regua.cli.output import say, warn
from regua.common.clock import parse_day
from regua.common.errors import InputError


def view(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 7340,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs REGUA_VIEW_TOKEN.")
    ] = "127.0.0.1",
    user_header: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where your proxy names the reviewer.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Open no browser.")] = False,
    project: ProjectOption = None,
) -> None:
    """Start the web app: results, traces and the review queue."""
    import webbrowser

    from regua.web.access import access_for
    from regua.web.serve import serve

    opened, access = open_project(context, project), access_for(host, user_header)
    for error in opened.suites()[1].values():
        warn(str(error), "red")

    def ready(url: str) -> None:
        say(f"Regua is at {url} (Ctrl+C stops it)")
        if not no_browser:
            webbrowser.open(url)

    serve(opened, access, host, port, ready)


def report(
    context: typer.Context,
    suite: SuiteArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("report.html"),
    day: Annotated[str | None, typer.Option(help="Default: the last day with a run.")] = None,
    project: ProjectOption = None,
) -> None:
    """Write a day's dev results, and what flipped, as one HTML file."""
    from regua.web.report import render_report

    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    page = render_report(*open_suite(context, project, suite), parse_day(day) if day else None)
    output.write_text(page, encoding="utf-8")
    say(f"Wrote {output}.")
