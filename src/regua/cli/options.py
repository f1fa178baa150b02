"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regua.common.errors import InputError

if TYPE_CHECKING:
    from regua.store.store import Store
    from regua.suite.model import Suite
    from regua.suite.project import ProjectFolder

ProjectOption = Annotated[
    Path | None,
    typer.Option("--project", metavar="DIR", help="The project's folder. Default: this one."),
]
SuiteArgument = Annotated[str, typer.Argument(metavar="SUITE", help="A folder in datasets/.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HeldoutFlag = Annotated[
    bool, typer.Option("--heldout", help="The held-out split. The look is logged.")
]
ReasonOption = Annotated[str | None, typer.Option(help="Why, for the held-out log.")]
CandidatesOption = Annotated[
    list[str] | None,
    typer.Option("--candidate", metavar="NAME", help="Only this candidate. May be repeated."),
]
DryRunFlag = Annotated[
    bool, typer.Option("--dry-run", help="Say how many calls and about what cost; change nothing.")
]


def open_project(context: typer.Context, folder: Path | None) -> "ProjectFolder":
    """--project may come before the command or after it."""
    from regua.suite.project import ProjectFolder

    return ProjectFolder.at(folder or context.obj or Path())


def open_store(context: typer.Context, folder: Path | None) -> "tuple[ProjectFolder, Store]":
    """The store stays open until the command ends."""
    from regua.app import catalogs

    project = open_project(context, folder)
    return project, context.with_resource(catalogs.open_store(project))


def open_suite(context: typer.Context, folder: Path | None, name: str) -> "tuple[Store, Suite]":
    project, store = open_store(context, folder)
    return store, project.suite(name)


def parse_share(text: str, flag: str) -> float:
    try:
        share = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise InputError(f"{flag} is a share from 0 to 1, such as 0.03 or 3%.")
    return share
