"""regua try."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_store
from regua.cli.output import TerminalProgress, print_json, warn
from regua.cli.run import ModelsOption
from regua.common.errors import Exit, ReguaError
from regua.evaluation.request import TRY_LIMIT, TryRequest

if TYPE_CHECKING:
    from collections.abc import Callable

    from regua.store.store import Store
    from regua.suite.model import Suite
    from regua.suite.project import ProjectFolder


def try_(
    context: typer.Context,
    suite: SuiteArgument,
    candidates: Annotated[
        list[str] | None, typer.Argument(metavar="[CANDIDATE]...", help="Default: all.")
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The most cases to try.")] = TRY_LIMIT,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only the cases that the candidate failed last.")
    ] = False,
    where: Annotated[
        str | None, typer.Option(metavar="EXPR", help="Only the cases for which this is true.")
    ] = None,
    case: Annotated[str | None, typer.Option(metavar="ID", help="One dev case, in full.")] = None,
    models: ModelsOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Try again whenever a file of the suite is saved.")
    ] = False,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Try candidates on a few dev cases, and see what an edit fixed and broke."""
    from regua.app.tries import Trying
    from regua.cli.tried import print_tried

    request = TryRequest(candidates or [], models or [], limit, failed, where, case)
    folder, store = open_store(context, project)
    trying = Trying(store, request, TerminalProgress())

    def once(loaded: "Suite") -> Exit:
        results = []
        for tried in trying.each(loaded):
            results.append(tried)
            if not as_json:
                print_tried(tried, request)
        if as_json:
            print_json({"results": [tried.summary() for tried in results]})
        return max(tried.exit_code for tried in results)

    if watch:
        _watch(folder, store, suite, once)
    raise typer.Exit(once(folder.suite(suite)))


def _watch(
    project: "ProjectFolder", store: "Store", name: str, once: "Callable[[Suite], Exit]"
) -> NoReturn:
    from regua.app.watch import Watcher

    watcher = Watcher(store, project.suite_folder(name))
    while True:
        try:
            watcher.follow(suite := project.suite(name))
            once(suite)
        except ReguaError as error:
            warn(str(error), "red")
        sys.stdout.flush()
        try:
            warn(f"\nWatching {name} for a saved file. Ctrl-C stops.", "dim")
            saved = watcher.wait(lambda: project.suite(name))
        except KeyboardInterrupt:
            raise typer.Exit from None
        names = [os.path.relpath(path, project.root) for path in saved]
        warn(f"Saved: {', '.join(names[:5])}{', …' * (len(names) > 5)}", "bold")
        if not any(map(watcher.is_named, saved)):
            warn("If a candidate reads it, list it under version, or its old answers are reused.")
