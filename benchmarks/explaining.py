"""Explaining a large run, against grading it."""

import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measure import judge_ratio, medians, require, scaled, show
from benchmarks.synthetic import EQUALS, SUITE, sentences, write_rows, write_suite
from regua.app.evaluate import begin_run, complete_run, finish_run, grade_run
from regua.app.explain import explain as explain_run
from regua.app.stages import DirectStages
from regua.common import clock
from regua.common.guard import Guard
from regua.common.progress import Progress
from regua.evaluation.request import RunRequest
from regua.store.store import Store
from regua.suite.project import ProjectFolder

_BROKEN_CLASSES = 10


def explain(folder: Path, scale: float) -> None:
    """100,000 cases of 100 classes, with one equals check: explaining them, and grading them."""
    chance = random.Random(0)
    rows = [
        {"input": f"{n} {text}", "expected": f"class {n % 100}", "shop": f"shop {n % 299}"}
        | {"output": f"class {n % 100 + (n % 100 < _BROKEN_CLASSES or chance.random() < 0.1)}"}
        for n, text in enumerate(sentences(scaled(100_000, scale)))
    ]
    write_rows(folder, "cases.jsonl", rows)
    sources = [{"file": "*.jsonl", "metadata": ["shop"]}]
    write_suite(
        folder, sources=sources, candidates={"a": {"recorded": "production"}}, checks=EQUALS
    )
    project, today, progress = ProjectFolder(folder), clock.today(), Progress()
    store, suite = Store(project.store_location), project.suite(SUITE)
    stages = DirectStages(store, suite, progress)
    stages.pull(today, today)
    stages.build(today)

    def one_round(_: int) -> list[float]:
        run = begin_run(store, suite, today, "a", request := RunRequest(today, today), progress)
        complete_run(store, suite, run, progress)
        grading, _graded = _timed(
            lambda: grade_run(store, suite, run, request.id, Guard(), progress)
        )
        finish_run(store, suite, run)
        explaining, found = _timed(lambda: explain_run(store, suite, "a"))
        require("Groups", len(found.grouped.groups), _BROKEN_CLASSES)
        show("seconds to explain, and to grade", f"{explaining:.2f}, {grading:.2f}")
        return [explaining, grading]

    judge_ratio("time against grading", *medians(one_round), 1)


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result
