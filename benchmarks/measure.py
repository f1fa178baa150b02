"""What one process used, and how a figure is shown beside its target."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROUNDS = 3
REGUA = [sys.executable, "-m", "regua"]
# No key, proxy, store or telemetry setting of the shell reaches a measured process.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH")


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    megabytes: float
    printed: Any
    """Its output, which is JSON."""

    def __str__(self) -> str:
        return f"{self.cpu:7.1f} s CPU {self.wall:7.1f} s wall {self.megabytes:6,.0f} MB"


def measure(folder: Path, *command: object) -> Usage:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=out, stderr=err
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise SystemExit(f"{process.args} ended with {process.returncode}:\n{err.read()}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Usage(usage.ru_utime + usage.ru_stime, wall, peak / 1e6, json.load(out))


def regua_run(project: Path) -> Usage:
    return measure(project, *REGUA, "run", "--json")


def medians(one_round: Callable[[int], Sequence[float]]) -> list[float]:
    """Of each figure of a round. The sides take turns, so a busy machine slows them alike."""
    return [statistics.median(side) for side in zip(*map(one_round, range(ROUNDS)), strict=True)]


def require(what: str, found: object, wanted: object) -> None:
    """A side that skipped some of its work would look fast."""
    if found != wanted:
        raise SystemExit(f"{what}: found {found}, but it must be {wanted}. No figure is given.")


def show(what: str, measured: object) -> None:
    print(f"  {what:<48}{measured}", flush=True)


def judge(what: str, figure: str, target: str, is_met: bool) -> None:
    show(f"= {what}", f"{figure:>9}   target {target}: {'met' if is_met else 'MISSED'}")


def judge_ratio(what: str, ours: float, theirs: float, limit: float) -> None:
    figure = f"{ours / theirs:.2f}× ({ours:,.4g} against {theirs:,.4g})"
    judge(what, figure, f"under {limit:g}×", ours / theirs < limit)


def scaled(size: int, scale: float) -> int:
    return max(round(size * scale), 1)
