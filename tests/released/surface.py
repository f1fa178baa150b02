"""The names that users' programs may rest on. Running this adds the new ones to surface.txt."""

import inspect
import json
from pathlib import Path

import typer

import regua
from regua.cli.app import app
from regua.store.views import VIEWS
from tests.support.needs import REPOSITORY

LISTED = Path(__file__).with_name("surface.txt")


def surface():
    """By command, block, view or function: its flags, keys, columns or arguments."""
    schema = json.loads((REPOSITORY / "datasets" / "suite.schema.json").read_text())
    blocks = {"Suite": schema} | schema["$defs"]
    project = regua.Project(REPOSITORY)
    groups = {f"Project.{name}": type(own) for name, own in vars(project).items() if name[0] != "_"}
    methods = {"evaluate": regua.evaluate} | {
        f"{owner}.{name}": method
        for owner, kind in ({"Project": regua.Project} | groups).items()
        for name, method in vars(kind).items()
        if name == "__init__" or name[0] != "_"
    }
    results = [getattr(regua, name) for name in regua.__all__ if name.endswith("Report")]
    return (
        dict(_commands("regua", typer.main.get_command(app)))
        | {f"block {name}": _keys(block) for name, block in blocks.items()}
        | {f"view {view.name}": {column.name for column in view.table.shown} for view in VIEWS}
        | {"import regua": set(regua.__all__)}
        | {
            kind.__name__: {n for n in (*vars(kind), *kind.__annotations__) if n[0] != "_"}
            for kind in results
        }
        | {
            name: set(inspect.signature(getattr(method, "fget", method)).parameters)
            for name, method in methods.items()
        }
    )


def listed():
    lines = (line.split(":") for line in LISTED.read_text().splitlines())
    return {owner: set(names.split()) for owner, names in lines}


def _keys(block):
    return set(block.get("anyOf", [block])[0]["properties"])


def _commands(name, command):
    yield name, {flag for one in command.params for flag in one.opts if flag.startswith("-")}
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


if __name__ == "__main__":
    old, new = listed(), surface()
    both = {owner: old.get(owner, set()) | new.get(owner, set()) for owner in sorted(old | new)}
    LISTED.write_text("".join(" ".join([f"{k}:", *sorted(v)]) + "\n" for k, v in both.items()))
