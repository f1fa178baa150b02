"""Progress for a notebook, a terminal or a log."""

import sys
import time

from regua.common.progress import Progress
from regua.common.wording import count

_REDRAW_SECONDS = 0.2
_BAR = 20


class PrintedProgress(Progress):
    """It writes to stderr unless it is silent, and keeps the notes either way."""

    def __init__(self, *, is_shown: bool) -> None:
        self.notes: list[str] = []
        self._is_shown, self._label, self._total, self._done, self._drawn = is_shown, "", 0, 0, 0.0
        self._redraws = is_shown and ("ipykernel" in sys.modules or sys.stderr.isatty())

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            self.say(message)

    def say(self, message: str) -> None:
        if self._is_shown:
            print("\n" * bool(self._redraws and self._label) + message, file=sys.stderr, flush=True)

    def start(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._draw() if self._redraws else self.say(f"{label}: asking for {count(total, 'answer')}")

    def advance(self) -> None:
        self._done += 1
        if self._redraws and time.monotonic() > self._drawn + _REDRAW_SECONDS:
            self._draw()

    def finish(self) -> None:
        if self._redraws:
            self._draw("\n")
        self._label = ""

    def _draw(self, end: str = "") -> None:
        bar = "█" * (_BAR * self._done // max(self._total, 1))
        line = f"\r{self._label} {bar:░<{_BAR}} {self._done:,}/{self._total:,}"
        print(line, end=end, file=sys.stderr, flush=True)
        self._drawn = time.monotonic()
