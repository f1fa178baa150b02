"""regua import …"""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from regua.cli.options import JsonFlag, ProjectOption, open_project
from regua.cli.output import print_json, say
from regua.common.errors import InputError
from regua.common.wording import count

app = typer.Typer(name="import", help="Bring another tool's project over as a suite.")


@app.command()
def promptfoo(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A promptfooconfig.yaml.")],
    name: Annotated[str | None, typer.Option(help="The suite's. Default: FILE's folder's.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write over a suite of that name.")
    ] = False,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Turn a promptfoo config into a suite. What cannot be converted is listed, and skips."""
    from regua.suite.promptfoo.write import import_promptfoo

    path = file.resolve()
    path = path / "promptfooconfig.yaml" if path.is_dir() else path
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "_", path.parent.name).strip("-") or "imported"
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise InputError("A suite's name takes a-z, digits and _ . - only.")
    done = import_promptfoo(open_project(context, project), path, name, force=force)
    if as_json:
        print_json(asdict(done))
        return
    candidates = count(len(done.candidates), "candidate")
    say(f"Wrote datasets/{name}: {count(done.n_tests, 'test')} and {candidates}.")
    for note in done.notes:
        say(note, "yellow")
    if done.problems:
        say(
            "\nNot carried over. An assertion here is a todo check, and skips until replaced:",
            "bold",
        )
    for problem in done.problems:
        say(f"  {problem}", "yellow")
    say(f"\nNext: regua run {name} --dry-run")
