"""There is one pipeline, whether Dagster takes its stages or not."""

import pytest

from regua.app.run import run_suite
from regua.app.stages import DirectStages
from regua.evaluation.request import RunRequest
from regua.pipelines.launcher import Launcher
from tests.support.lab import EQUALS, Lab, day, numbered

OF_THE_MOMENT = {"run_id", "finished_at", "asked_at", "latency_ms"}


@pytest.mark.service
def test_both_ways_give_the_same_report(tmp_path):
    def report(stages):
        lab = Lab(tmp_path / stages.__name__)
        lab.configure(numbered(20, time=day(1)), checks=EQUALS, baseline="a", gate={"margin": 0.3})
        lab.configure(candidates={"a": {"echo": "yes"}, "b": {"echo": "no"}})
        made = run_suite(lab.store, lab.suite, RunRequest(day(1), day()), lab.notes, stages)
        results = [{k: v for k, v in r.items() if k not in OF_THE_MOMENT} for r in made.results]
        compared = lab.sql("SELECT day, candidate, diff FROM comparisons ORDER BY day")
        return made.feedback, made.datasets, results, made.errors, compared

    direct = report(DirectStages)
    assert [result["gate"] for result in direct[2]] == [None, "fail"] * 2
    assert direct == report(Launcher)


@pytest.mark.service
def test_several_suites_end_in_one_screen(lab):
    for lab.name in ("one", "two", "three"):
        candidates = {name: {"echo": name} for name in ("yes", "no", "maybe")}
        lab.configure(numbered(5), checks=EQUALS, candidates=candidates, baseline="yes")
    lines = lab.regua("run").out.splitlines()
    assert len(lines) <= 24
    assert sum("100.0% " in line[:45] for line in lines) == 3
