import asyncio
import sqlite3

import pandas as pd
import pytest

import regua
from regua.app import standalone
from regua.store.views import VIEWS
from tests.support.docs import blocks
from tests.support.lab import EQUALS, counts, number_of, numbered, sentence


@pytest.fixture(autouse=True)
def nothing_paid_for(monkeypatch):
    monkeypatch.setattr(standalone, "_paid_for", {})


def totals(report):
    return {row["candidate"]: counts(row) for row in report.results.to_dict("records")}


def test_it_gives_what_a_suite_gives_with_the_columns_of_the_views(lab):
    rows = numbered(9) + [{"input": f"{sentence(1)} {end}", "expected": "yes"} for end in "!?"]
    echo = {"echo": "{{ 'yes' if input.split()[0] | int % 3 else 'no' }}"}
    wanted = lab.configure(rows, checks=EQUALS, candidates={"a": echo}, trials=2).evaluate()
    candidates = {"a": lambda case: "yes" if number_of(case.input) % 3 else "no"}
    report = regua.evaluate(pd.DataFrame(rows), candidates, checks=EQUALS, trials=2)
    for name in ("n_cases", "passed", "failed", "pass_rate", "ci_low", "ci_high"):
        assert report.results[name].tolist() == [wanted[name]]
    for view in VIEWS:
        if view.name in ("results", "scores", "responses", "slices", "comparisons"):
            assert list(getattr(report, view.name)) == [c.name for c in view.table.shown]


def test_callables_run_in_this_thread_inside_a_running_loop_and_errors_stay_open():
    database = sqlite3.connect(":memory:")

    def sync(case):
        database.execute("SELECT 1")
        case.metadata["spoiled"] = True
        return {"output": "yes", "usage": {"cost_usd": 0.25}}

    async def slow(case):
        await asyncio.sleep(0)
        if number_of(case.input) == 0:
            raise ValueError("<b>down</b>")
        return "no"

    async def is_clean(trial):
        return not trial.metadata, "it was spoiled"

    async def main():
        checks = {"right": lambda trial: trial.output == trial.expected, "clean": is_clean}
        threads = {"python": lambda case: "yes", "concurrency": 3}
        return regua.evaluate(numbered(4), {"a": sync, "b": slow, "c": threads}, checks)

    report = asyncio.run(main())
    assert totals(report) == {"a": (4, 0, 0, 0), "b": (0, 3, 1, 0), "c": (4, 0, 0, 0)}
    assert (report.results.cost_usd[0], report.complete) == (1, False)
    assert "0.0–25.0%" in repr(report)
    assert "ValueError: &lt;b&gt;down" in report._repr_html_()


@pytest.mark.service
def test_a_callable_is_always_asked_again_and_a_paid_answer_is_kept(server):
    asked = []

    def function(case):
        asked.append(case.input)
        if len(asked) == 1:
            raise KeyboardInterrupt
        return "yes"

    def evaluate(n, **options):
        candidates = {"app": server.app(), "function": function}
        return regua.evaluate(numbered(n), candidates, EQUALS, **options).results.passed.tolist()

    with pytest.raises(KeyboardInterrupt):
        evaluate(2)
    server.reply = lambda request: "no"
    assert (evaluate(3), len(server.requests), len(asked)) == ([2, 3], 3, 4)
    assert (evaluate(3, fresh=True), len(server.requests), len(asked)) == ([0, 3], 6, 7)
    assert (evaluate(3), len(server.requests), len(asked)) == ([0, 3], 6, 10)


def test_a_messy_frame_gives_the_right_cases():
    frame = pd.DataFrame(
        {
            "Question": [sentence(1), sentence(2), sentence(1), None, sentence(3)],
            "expected": [1, 2, 1, None, None],
            "id": [7, 7, 7, None, 7],
            "time": ["soon", object(), "", None, ""],
        },
        index=list("vwxyz"),
    )
    candidates = {"a": lambda case: number_of(case.input)}
    report = regua.evaluate(frame, candidates, EQUALS, fields={"input": "question"})
    assert totals(report) == {"a": (2, 0, 0, 1)}
    assert [list(rows) for rows in report.cases["rows"]] == [[0, 2], [1], [4]]
    assert "counts once" in " ".join(report.notes)
    assert frame["expected"].dtype == float


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"cases": []}, "no cases"),
        ({"cases": "rows.csv"}, "a DataFrame or a list"),
        ({"cases": [{"q": "a", "expected": "b"}]}, 'no column "input". Their columns: q, exp'),
        ({"cases": ["a question"]}, 'no column "expected"'),
        ({"cases": [*numbered(1), {"expected": "b"}]}, "Row 1 of the cases: input is empty"),
        ({"cases": [{"input": object(), "expected": "b"}]}, "Row 0 of the cases"),
        ({"candidates": [str]}, "Give candidates as a dict"),
        ({"checks": {"x": {"type": "equal"}}}, 'checks.x.type: unknown type "equal"'),
        ({"fields": {"inptu": "q"}}, 'mean "input"'),
        ({"baseline": "b"}, 'no candidate "b"'),
    ],
)
def test_a_mistake_is_named_before_any_call(changes, said):
    arguments = {"cases": numbered(2), "candidates": {"a": pytest.fail}, "checks": EQUALS}
    with pytest.raises(regua.ReguaError, match=said):
        regua.evaluate(**arguments | changes)


def test_the_manuals_example_runs():
    exec("\n".join(blocks("guides/evaluate.md", "python")), names := {})
    assert totals(names["report"]) == {"old": (1, 2, 0, 0), "new": (2, 1, 0, 0)}
    assert len(names["failed"]) == 3
