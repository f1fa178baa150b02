"""Writing to the terminal. Results go to stdout, all else to stderr, and text is never markup."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Table
from rich.text import Text

from regua.common.progress import Progress
from regua.common.values import to_json
from regua.common.wording import count

WIDTH = 100
VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
# Control characters, and those that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(*, stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def harmless(text: str) -> str:
    """A case's text must not move the cursor or recolour the screen."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str = "", style: str | None = None) -> None:
    console().print(harmless(text), style=style)


def warn(text: str, style: str = "yellow") -> None:
    console(stderr=True).print(harmless(text), style=style, soft_wrap=True)


def print_data(text: str) -> None:
    """For CSV or JSON. A pipe gets it unchanged, and a terminal gets escapes for its controls."""
    if sys.stdout.isatty():
        text = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))
    sys.stdout.write(text)


@contextmanager
def data_stream() -> Iterator[IO[bytes]]:
    """`print_data`, for code that writes bytes."""
    if not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    yield (held := io.BytesIO())
    print_data(held.getvalue().decode("utf-8-sig", "replace"))


def print_json(value: Any) -> None:
    print_data(to_json(value) + "\n")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str | Text]], *, left: Iterable[int] = (0,)
) -> None:
    """Columns are right-aligned, but for those in `left`."""
    table, left = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), set(left)
    for index, header in enumerate(headers):
        justify: Any = "left" if index in left else "right"
        table.add_column(Text(harmless(header)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(_harmless_cell, row))
    console().print(table)


def _harmless_cell(cell: str | Text) -> Text:
    if isinstance(cell, str):
        return Text(harmless(cell))
    return Text(harmless(cell.plain), cell.style, spans=cell.spans)


class TerminalProgress(Progress):
    """A bar on a terminal; in a log, a line when work starts."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._bars: Bars | None = None

    def note(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warn(message)

    def start(self, label: str, total: int) -> None:
        if not sys.stderr.isatty():
            warn(f"{label}: asking for {count(total, 'answer')}", "dim")
            return
        self._bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console(stderr=True),
            transient=True,
        )
        self._task = self._bars.add_task(harmless(label), total=total)
        self._bars.start()

    def advance(self) -> None:
        if self._bars:
            self._bars.advance(self._task)

    def finish(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None
