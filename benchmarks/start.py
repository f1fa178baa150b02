"""Commands on small suites, whose time is nearly all Regua's own."""

import shutil
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from benchmarks.environments import FIRST_RELEASE, first_release
from benchmarks.measure import (
    REGUA,
    judge,
    judge_ratio,
    measure,
    medians,
    regua_run,
    require,
    scaled,
    show,
)
from benchmarks.synthetic import EQUALS, sentences, write_rows, write_suite

TRIAGE = Path(__file__).resolve().parent.parent / "datasets" / "triage"
FIRST_DAY, DAYS = date(2026, 11, 10), 14


def _project(folder: Path) -> Path:
    shutil.copytree(TRIAGE, folder / "datasets" / "triage")
    return folder


def _sides() -> dict[str, Sequence[object]]:
    return {"this checkout": REGUA, FIRST_RELEASE: first_release()}


def _passes(printed: dict) -> list[tuple[str, str, int]]:
    return [(row["day"], row["candidate"], row["passed"]) for row in printed["results"]]


def unchanged(folder: Path, scale: float) -> None:
    """`regua run` of the triage example again, on the same day."""
    sides, calls = _sides(), []
    first = {
        name: measure(_project(folder / name), *sides[name], "run", "--json") for name in sides
    }

    def again(name: str) -> float:
        used = measure(folder / name, *sides[name], "run", "--json")
        require(f"Passes of {name}", _passes(used.printed), _passes(first[FIRST_RELEASE].printed))
        require(f"The version of {name}", used.printed["datasets"], first[name].printed["datasets"])
        calls.extend(row["calls"] for row in used.printed["results"])
        show(name, used)
        return used.cpu

    ours, theirs = medians(lambda _: [again(name) for name in sides])
    judge_ratio(f"CPU against {FIRST_RELEASE}", ours, theirs, 0.4)
    judge("calls to candidates", str(sum(calls)), "none", not any(calls))


def backfill(folder: Path, scale: float) -> None:
    """A backfill of 14 days of the triage example, into an empty store."""
    sides, last = _sides(), FIRST_DAY + timedelta(days=scaled(DAYS, scale) - 1)
    command = ["backfill", "triage", "--from", FIRST_DAY, "--to", last, "--json"]

    def one_round(number: int) -> list[float]:
        used = {n: measure(_project(folder / f"{n} {number}"), *sides[n], *command) for n in sides}
        require("Passes", *(_passes(one.printed) for one in used.values()))
        for name, one in used.items():
            show(name, one)
        return [one.cpu for one in used.values()]

    judge_ratio(f"CPU against {FIRST_RELEASE}", *medians(one_round), 0.5)


def candidates(folder: Path, scale: float) -> None:
    """A gated run of 50 recorded candidates against one of 5, on 200 cases."""

    def run(project: Path, n: int) -> float:
        texts = [*sentences(200)]
        write_rows(project, "rows.jsonl", ({"input": text, "expected": "yes"} for text in texts))
        for one in range(n):
            answers = ("yes" if (place + one) % 7 else "no" for place in range(len(texts)))
            rows = ({"input": t, "output": a} for t, a in zip(texts, answers, strict=True))
            write_rows(project, f"c{one}.jsonl", rows)
        write_suite(
            project,
            sources=[{"file": "rows.jsonl"}],
            candidates={f"c{one}": {"recorded": f"c{one}.jsonl"} for one in range(n)},
            baseline="c0",
            checks=EQUALS,
            gate={"margin": 0.05},
        )
        used = regua_run(project)
        require("Results", len(used.printed["results"]), n)
        show(f"{n} candidates", used)
        return used.cpu

    sizes = (max(scaled(50, scale), 5), 5)
    many, few = medians(lambda number: [run(folder / f"{number} {n}", n) for n in sizes])
    judge_ratio("CPU against 5 candidates", many, few, 10)
