"""Limits hold across callers that share nothing but Redis and the store."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from regua.evaluation.responses import collect
from regua.evaluation.responses.collect import complete_run
from tests.support.lab import EQUALS, Lab, counts, numbered
from tests.support.needs import free_port
from tests.support.server import Reply
from tests.support.shards import Crowd, ask_side_by_side, begin

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("redis")]


@pytest.fixture
def ask(lab, server, monkeypatch):
    monkeypatch.setattr(collect, "MIN_CALLS_TO_SHARD", 1)

    def ask(n, budget=None, **app):
        lab.configure(numbered(n), budget=budget, candidates={"app": server.app(**app)})
        run = begin(lab.configure(checks=EQUALS))
        ask_side_by_side(lab, run)
        return complete_run(lab.store, lab.suite, run, lab.notes)

    return ask


def test_concurrency_is_reached_and_not_passed(ask, server):
    server.reply = crowd = Crowd(0.1)
    assert ask(80, concurrency=3).n_asked == len(server.requests) == 80
    assert crowd.most == 3


def test_the_rate_is_that_of_all_workers_together(ask, server):
    ask(41, rpm=600)
    assert server.requests[-1].time - server.requests[0].time > 3.8


@pytest.mark.parametrize("budget", [{"usd": 2.5}, {"calls": 25}])
def test_the_budget_is_spent_once(ask, server, lab, budget):
    server.reply = Crowd(0.05)
    assert "budget" in ask(80, budget, price={"call": 0.1}).stopped
    assert len(server.requests) == 25
    assert counts(lab.evaluate()) == (25, 0, 55, 0)
    assert lab.sql("SELECT sum(calls), round(sum(paid_usd), 6) FROM spend") == [(25, 2.5)]


def test_retry_after_pauses_every_worker(ask, server):
    numbers, slow_down = count(), Reply(status=429, headers={"Retry-After": "2"})
    server.reply = lambda _: slow_down if next(numbers) == 10 else "yes"
    ask(40, concurrency=1)
    assert server.requests[11].time - server.requests[10].time >= 2


def test_two_suites_share_a_provider(tmp_path, server):
    server.reply = crowd = Crowd(0.1)
    labs = [Lab(tmp_path / name, name=name) for name in "ab"]
    for lab in labs:
        lab.configure(numbered(30), candidates={"app": server.app(concurrency=3)}, checks=EQUALS)
    with ThreadPoolExecutor(2) as pool:
        assert [result["passed"] for result in pool.map(Lab.evaluate, labs)] == [30, 30]
    assert crowd.most == 3


def test_without_its_redis_a_run_calls_nobody_and_shows_no_login(lab, server, monkeypatch):
    monkeypatch.setenv("REGUA_REDIS", f"redis://:hunter2-hunter2@127.0.0.1:{free_port()}/0")
    lab.configure(numbered(3), candidates={"app": server.app()}, checks=EQUALS)
    ended = lab.regua("run", expect=3)
    assert "Redis failed" in ended.text
    assert "hunter2" not in ended.text + lab.stored_text()
    assert not server.requests
