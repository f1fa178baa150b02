import pytest

from tests.support.dagster import backfill, serving
from tests.support.lab import EQUALS, day, numbered
from tests.support.needs import wait_until

pytestmark = pytest.mark.service


def test_a_schedule_evaluates_every_candidate_on_one_version_and_then_monitors(lab, server):
    candidates = {name: server.app(version=name, safe_to_replay=True) for name in "ab"}
    lab.configure(numbered(6, time=day(), rating="down"), schedule="* * * * *", monitor=True)
    lab.configure(candidates=candidates, checks=EQUALS, budget={"calls": 100})
    query = "SELECT candidate, day, passed, backfilled FROM results ORDER BY 1"
    with serving(lab):
        wait_until(lambda: lab.sql("SELECT rated_down FROM production") == [(6,)], 400, pause=3)
    assert lab.sql(query) == [("a", day(), 6, False), ("b", day(), 6, False)]
    assert len(lab.sql("SELECT DISTINCT dataset_version FROM results")) == 1
    assert len(server.requests) == 12


def test_a_schedule_that_keeps_failing_tells_the_webhook_once(lab, server):
    lab.configure(schedule="* * * * *", notify={"webhook": server.url})
    failed = """{ runsOrError(filter: {statuses: [FAILURE]}) { ... on Runs { count } } }"""
    with serving(lab) as ask:
        wait_until(lambda: server.requests and ask(failed)["count"] > 1, 400, pause=3)
    [request] = server.requests
    assert "The job demo_dataset failed" in request.body["text"]


def test_a_backfill_launched_through_dagster_builds_and_scores_each_day(lab, server):
    rows = [row for n in range(3) for row in numbered(2, 2 * n, time=day(3 - n))]
    lab.configure(rows, candidates={"new": server.app()}, checks=EQUALS)
    days = [day(ago) for ago in (3, 2, 1)]

    with serving(lab) as ask:
        backfill(ask, ["feedback", "cases", "dataset"], list(map(str, days)))
        backfill(ask, ["responses", "scores", "results"], [f"new|{on}" for on in days])
    query = """SELECT day, passed, backfilled FROM results
               JOIN datasets USING (day, dataset_version) ORDER BY day"""
    assert lab.sql(query) == [(on, 2 * n + 2, True) for n, on in enumerate(days)]
    assert len(server.requests) == 6
