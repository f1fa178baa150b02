"""Nothing is paid for twice, and nothing stale is reused."""

import itertools

import pytest

from tests.support.lab import EQUALS, counts, day, number_of, numbered
from tests.support.server import Reply, Server


def asked(server):
    number = len(server.requests)
    server.requests.clear()
    return number


@pytest.mark.service
def test_whatever_changes_the_request_asks_again_and_a_check_does_not(lab, server):
    lab.write("prompt.txt", "Route: {{ input }}")
    model = server.model("a", prompt_file="prompt.txt")
    other = model | {"model": "openai/b"}
    lab.configure(numbered(2), candidates={"a": model, "b": other}, checks=EQUALS)
    server.reply = lambda request: "yes" if request.body["model"] == "a" else "no"
    assert (lab.evaluate("a")["passed"], lab.evaluate("b")["passed"], asked(server)) == (2, 0, 4)

    def calls_after(**changes):
        model.update(changes)
        return lab.configure(candidates={"a": model}).evaluate()["calls"]

    assert calls_after(concurrency=2, timeout=30, api_key="rotated") == 0
    lab.write("prompt.txt", "Sort: {{ input }}")
    assert calls_after() == 2
    assert calls_after(params={"temperature": 0.5}) == 2
    tool = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
    assert calls_after(params={"temperature": 0.5, "tools": [tool]}) == 2
    assert asked(server) == 6
    with Server() as elsewhere:
        assert calls_after(api_base=elsewhere.url) == 2
        regraded = lab.configure(checks={"no": {"type": "equals", "value": "no"}}).evaluate()
        assert (regraded["failed"], asked(elsewhere)) == (2, 2)


def test_each_trial_keeps_its_own_answer(lab, server):
    letters = iter("abc")
    server.reply = lambda _: next(letters)
    model = server.model(concurrency=1)
    lab.configure(numbered(1), trials=3, candidates={"m": model}, checks=EQUALS)
    for calls in (3, 0):
        lab.evaluate()
        assert lab.column("SELECT output FROM responses ORDER BY trial") == ["a", "b", "c"]
        assert asked(server) == calls


def test_replacing_the_cases_with_as_many_others_runs_them(lab, server):
    lab.configure(numbered(2, 1), candidates={"m": server.model()}, checks=EQUALS).evaluate()
    assert lab.configure(numbered(2, 3)).evaluate()["n_cases"] == 2
    assert sorted(number_of(request.prompt) for request in server.requests) == [1, 2, 3, 4]


def test_a_second_run_asks_only_for_the_errors(lab, server):
    replies = ["yes"] * 5 + ["no"] * 3 + [Reply(status=500)] * 2
    server.reply = lambda request: replies[number_of(request.prompt)]
    lab.configure(numbered(10), candidates={"m": server.model(retries=1)}, checks=EQUALS)
    assert (counts(lab.evaluate()), asked(server)) == ((5, 3, 2, 0), 12)
    server.reply = lambda _: "yes"
    assert (counts(lab.evaluate()), asked(server)) == ((7, 3, 0, 0), 2)
    assert lab.sql(
        "SELECT count(*) FROM results UNION ALL SELECT count(*) FROM history.results"
    ) == [(1,), (2,)]


def test_a_new_day_asks_afresh_and_an_old_day_keeps_its_answers(lab, server, days_ago):
    lab.configure(numbered(3), candidates={"m": server.model()}, checks=EQUALS)
    days_ago(1)
    assert lab.evaluate()["passed"] == 3
    days_ago(0)
    server.reply = lambda _: "no"
    assert lab.evaluate()["passed"] == 0
    yesterday = lab.evaluate(on=day(1))
    assert (yesterday["passed"], yesterday["asked_at"].date(), asked(server)) == (3, day(1), 6)


def test_fresh_asks_again_and_counts_the_attempt(lab, server):
    lab.configure(numbered(2), candidates={"m": server.model()}, checks=EQUALS).evaluate()
    server.reply = lambda _: "no"
    fresh = lab.evaluate(fresh=True)
    assert (fresh["attempt"], fresh["failed"], fresh["calls"]) == (2, 2, 2)
    again = lab.evaluate()
    assert (again["attempt"], again["failed"], again["calls"]) == (2, 2, 0)


@pytest.mark.service
def test_code_is_asked_again_when_its_version_changes_or_it_has_none(lab):
    lab.write("code.py", "def answer(case): return 'yes'")
    versioned = {"python": "code.py:answer", "version": ["code.py"]}
    lab.configure(numbered(2), candidates={"v": versioned, "u": {"python": "code.py:answer"}})
    lab.configure(checks=EQUALS)
    assert [lab.evaluate(name)["calls"] for name in "vvuu"] == [2, 0, 2, 2]
    lab.write("code.py", "def answer(case): return 'non'")
    assert lab.evaluate("v")["failed"] == 2


def test_cost_is_of_the_answers_and_paid_is_of_the_run(lab, server):
    priced = server.model(price={"input": 1000, "output": 2000})
    lab.configure(numbered(2), candidates={"p": priced, "u": server.model("other")}, checks=EQUALS)
    money = [(r["cost_usd"], r["paid_usd"]) for r in map(lab.evaluate, "ppu")]
    assert money == [(0.04, 0.04), (0.04, 0), (None, None)]


def test_a_dry_run_counts_the_calls_and_changes_nothing(lab, server):
    tick = itertools.count()
    server.reply = lambda _: str(next(tick))
    model = server.model(price={"call": 0.5})
    lab.configure(numbered(2), trials=2, candidates={"m": model}, checks=EQUALS).evaluate()
    lab.configure(numbered(5))
    before = lab.stored_text()
    [forecast] = lab.regua("run", "--dry-run", "--json").json["forecasts"]
    assert (forecast["trials"], forecast["calls"], forecast["cost_usd"]) == (10, 6, 3)
    assert (lab.stored_text(), asked(server)) == (before, 4)
    assert lab.evaluate()["calls"] == 6
