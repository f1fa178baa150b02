"""regua review …"""

from pathlib import Path
from typing import Annotated

import typer

from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import print_json, say, warn
from regua.common.wording import count

app = typer.Typer(name="review", help="Review cases in a workbook, without the web app.")


@app.command()
def export(
    context: typer.Context,
    suite: SuiteArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("review.xlsx"),
    limit: Annotated[int, typer.Option(min=1, max=5000, help="At most this many cases.")] = 200,
    project: ProjectOption = None,
) -> None:
    """Write the start of your review queue as a workbook."""
    from regua.app.workbook import export_workbook

    written = export_workbook(*open_suite(context, project, suite), output, limit)
    say(f"Wrote {count(written, 'case')} to {output}. Fill in its yellow columns, then run:")
    say(f"  regua review import {suite} {output}")


@app.command("import")
def import_(
    context: typer.Context,
    suite: SuiteArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The workbook, or a CSV of it.")],
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Record a workbook's verdicts, signed with REGUA_USER or your login name."""
    from regua.app.workbook import import_reviews

    store, loaded = open_suite(context, project, suite)
    imported = import_reviews(store, loaded, file)
    signed = f"Signed as {imported.reviewer}. REGUA_USER names whoever filled in the workbook."
    if as_json:
        warn(signed, "dim")
        print_json({name: getattr(imported, name) for name in ("recorded", "repeated", "blank")})
        return
    say(
        f"Recorded {count(imported.recorded, 'verdict')}; {imported.repeated:,} imported before, "
        f"{imported.blank:,} left blank."
    )
    say(signed)
    if imported.recorded:
        say(f"The next version has them: regua run {suite}")
