"""The daily loop: an edit, and then 30 cases on a Python candidate."""

import json
import os
import signal
import subprocess
from itertools import count
from pathlib import Path

from benchmarks.environments import FIRST_RELEASE, first_release, peer_command
from benchmarks.measure import REGUA, judge_ratio, measure, medians, require, show
from benchmarks.synthetic import EQUALS, SUITE, sentences, write_rows, write_suite

CASES, SAVES = 30, 10
TRY = [*REGUA, "try", SUITE, "--json"]
# The candidate's process outlives a try, so it notes its own CPU.
_APP = """\
import pathlib, time

def answer(case):  # Edit {number}.
    pathlib.Path(__file__).with_name(".cpu").write_text(str(time.process_time()))
    return case.input.split()[0]
"""
_edits = count()


def _edit(project: Path) -> Path:
    (project / "datasets" / SUITE / "app.py").write_text(_APP.format(number=next(_edits)))
    return project


def _did_the_work(side: str, printed: dict) -> None:
    [row] = printed["results"]
    require(f"Passes and calls of {side}", (row["passed"], row["calls"]), (CASES, CASES))


def _watching(project: Path, saves: int) -> float:
    """The CPU of a watch that tries once, and then once for each save."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores SIGINT, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watch = subprocess.Popen([*TRY, "--watch"], cwd=_edit(project), text=True, **pipes)
    for left in reversed(range(saves + 1)):
        _did_the_work("a watch", json.loads(watch.stdout.readline()))
        while "Watching" not in (line := watch.stderr.readline()):
            require("The watch is running", bool(line), True)
        if left:
            _edit(project)
    watch.send_signal(signal.SIGINT)
    _, watch.returncode, usage = os.wait4(watch.pid, 0)
    return usage.ru_utime + usage.ru_stime


def trying(folder: Path, scale: float) -> None:
    """`regua try` of 30 cases on a Python candidate that has just been edited."""
    rows = [{"input": text, "expected": text.split()[0]} for text in sentences(CASES)]
    ours, old, old_regua = folder / "ours", folder / FIRST_RELEASE, first_release()
    for project, regua in ((ours, REGUA), (old, old_regua)):
        cases = write_rows(project, "cases.jsonl", rows)
        candidate = {"python": "app.py:answer", "version": ["app.py"]}
        write_suite(project, candidates={"app": candidate}, checks=EQUALS)
        measure(_edit(project), *regua, "run", "--json")
    python, script = peer_command("with_pydantic_evals")
    peer = [python, script.with_name(f"function_{script.name}"), "", cases, "", 1]

    def one_round(_: int) -> list[float]:
        tried = measure(_edit(ours), *TRY)
        own = tried.cpu + float((ours / "datasets" / SUITE / ".cpu").read_text())
        ran, theirs = measure(_edit(old), *old_regua, "run", "--json"), measure(folder, *peer)
        _did_the_work("regua try", tried.printed)
        _did_the_work(FIRST_RELEASE, ran.printed)
        require("Passes of pydantic-evals", theirs.printed["passed"], CASES)
        again = (_watching(ours, SAVES) - _watching(ours, 0)) / SAVES
        show("regua try, with its candidate's process", f"{own:7.2f} s CPU")
        show("a save under --watch", f"{again:7.2f} s CPU")
        show(f"regua run at {FIRST_RELEASE}", ran)
        show(f"pydantic-evals {theirs.printed['version']}", theirs)
        return [own, again, ran.cpu, theirs.cpu]

    own, again, ran, theirs = medians(one_round)
    judge_ratio(f"CPU against a run at {FIRST_RELEASE}", own, ran, 0.25)
    judge_ratio("CPU against pydantic-evals", own, theirs, 1.25)
    judge_ratio("CPU of a save under --watch against a try", again, own, 0.2)
