"""regua verify."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from regua.cli.options import JsonFlag, ProjectOption, open_project
from regua.cli.output import print_json, say
from regua.common.errors import Exit
from regua.common.wording import count

if TYPE_CHECKING:
    from regua.store.verify import Verified

_SHOWN = 50


def verify(
    context: typer.Context, as_json: JsonFlag = False, project: ProjectOption = None
) -> None:
    """Check every stored file against its checksum. Exit 1 if one is damaged."""
    from regua.app.verify import verify_store

    found = verify_store(open_project(context, project))
    if as_json:
        print_json(asdict(found))
    else:
        _print(found)
    raise typer.Exit(
        Exit.FAILED if found.damaged else Exit.INCOMPLETE if found.unreadable else Exit.DONE
    )


def _print(found: "Verified") -> None:
    files = f"{count(found.n_files, 'file')} ({found.n_bytes / 1e6:,.1f} MB)"
    say(f"Checked {count(found.n_records, 'commit record')} and {files}.")
    for damage in found.damaged[:_SHOWN]:
        say(f"{damage.path} {damage.problem}.", "red")
        if damage.holds:
            say("  " + " · ".join(damage.holds.values()))
    if len(found.damaged) > _SHOWN:
        say(f"--json lists {len(found.damaged) - _SHOWN:,} more.")
    if found.damaged:
        say("Stored files never change, so copy these from any backup that has them.")
    if found.unreadable:
        say(f"You may not read {count(len(found.unreadable), 'other file')}.", "yellow")
    if found.leftovers:
        say(f"No record names {count(len(found.leftovers), 'other file')}. Nothing reads those.")
    if not (found.damaged or found.unreadable):
        say("Nothing is damaged.", "green")
