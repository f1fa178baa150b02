"""Prints how two runs' settings differ."""

from typing import TYPE_CHECKING

from regua.cli.output import say

if TYPE_CHECKING:
    from regua.evaluation.changes import SettingsDiff

_LINES_SHOWN = 40
_CHARS_SHOWN = 2000
_STYLES = {"-": "red", "+": "green"}


def with_its_model(name: str, model: str | None) -> str:
    return f"{name} ({model})" if model and model != name else name


def print_diff(diff: "SettingsDiff") -> None:
    for line in diff.lines[:_LINES_SHOWN]:
        say(f"  {line[:_CHARS_SHOWN]}{'…' * (len(line) > _CHARS_SHOWN)}", _STYLES.get(line[0]))
    if len(diff.lines) > _LINES_SHOWN:
        say(f"  … and {len(diff.lines) - _LINES_SHOWN:,} more lines; --json has them all.", "dim")
    if diff.note:
        say(f"  {diff.note}", "dim")
