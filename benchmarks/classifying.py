"""Metrics, traffic and slices on many cases and many classes."""

from pathlib import Path

from benchmarks.measure import REGUA, judge_ratio, measure, medians, require, scaled, show
from benchmarks.synthetic import EQUALS, SUITE, sentences, write_rows, write_suite


def _project(folder: Path, n_cases: int) -> Path:
    """There is a class for every hundred cases, and one case in ten is asked twice."""
    n_classes = max(n_cases // 100, 2)
    rows = [
        {"input": f"{n} {text}", "expected": f"class {n % n_classes}", "shop": n % 300}
        for n, text in enumerate(sentences(n_cases))
    ]
    write_rows(folder, "cases.jsonl", rows + rows[::10])

    def wrong_on_every(nth: int) -> dict[str, str]:
        number = f"(n + (n % {nth} == 0)) % {n_classes}"
        return {"echo": "{% set n = input.split()[0] | int %}class {{ " + number + " }}"}

    write_suite(
        folder,
        sources=[{"file": "*.jsonl", "metadata": ["shop"]}],
        candidates={"old": wrong_on_every(7), "new": wrong_on_every(11)},
        baseline="old",
        checks=EQUALS,
        metrics={"intent": {"type": "classification"}},
        gate={"margin": 0.05, "metrics": {"intent.macro_f1": {"margin": 0.05}}},
    )
    return folder


def classes(folder: Path, scale: float) -> None:
    """Two classifiers, gated and compared: 100,000 cases of 1,000 classes, and a tenth."""

    def used(project: Path, n_cases: int) -> list[float]:
        ran = measure(_project(project, n_cases), *REGUA, "run", "--json")
        compared = measure(project, *REGUA, "compare", SUITE, "old", "new", "--json")
        require("Cases measured", compared.printed["metrics"][0]["n"], n_cases)
        show(f"{n_cases:,} cases: run", ran)
        show(f"{n_cases:,} cases: compare", compared)
        return [ran.cpu + compared.cpu, max(ran.megabytes, compared.megabytes)]

    sizes = scaled(100_000, scale), scaled(10_000, scale)
    cpu, memory, less_cpu, less_memory = medians(
        lambda round_: [x for n in sizes for x in used(folder / f"{round_}-{n}", n)]
    )
    judge_ratio("CPU against a tenth", cpu, less_cpu, 12)
    judge_ratio("peak memory against a tenth", memory, less_memory, 10)
