import json
from contextlib import contextmanager, suppress
from urllib.request import Request, urlopen

import pytest

from tests.support.lab import EQUALS, day, numbered
from tests.support.needs import free_port, wait_until

pytestmark = pytest.mark.service

LAUNCH = """mutation($params: LaunchBackfillParams!) {
    launchPartitionBackfill(backfillParams: $params) {
        ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
STATUS = """query($id: String!) {
    partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"""


@contextmanager
def serving(lab):
    """Gives a function that sends a GraphQL query, as Dagster's own pages do."""
    port = free_port()

    def ask(query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        headers = {"Content-Type": "application/json"}
        with (
            suppress(OSError),
            urlopen(Request(f"http://127.0.0.1:{port}/graphql", body, headers)) as reply,
        ):
            return next(iter(json.load(reply)["data"].values()))
        return None

    with lab.start("serve", "--port", port) as process:
        try:
            wait_until(lambda: ask("{ assetNodes { id } }"), pause=1)
            yield ask
        finally:
            process.terminate()


def app(server, version):
    settings = {"output": "choices.0.message.content", "safe_to_replay": True}
    return {"http": server.url, "version": version} | settings


def test_a_schedule_fires_and_evaluates_every_candidate_on_one_version(lab, server):
    candidates = {name: app(server, name) for name in "ab"}
    lab.configure(numbered(6), schedule="* * * * *", budget={"calls": 100})
    lab.configure(candidates=candidates, checks=EQUALS)
    query = "SELECT candidate, day, passed, backfilled FROM results ORDER BY 1"
    with serving(lab):
        wait_until(lambda: len(lab.sql(query)) == 2, 400, pause=3)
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
    lab.configure(rows, candidates={"new": app(server, "1")}, checks=EQUALS)
    days = [day(ago) for ago in (3, 2, 1)]

    def backfill(ask, stages, partitions):
        selection = [{"path": ["demo", stage]} for stage in stages]
        launched = ask(LAUNCH, params={"assetSelection": selection, "partitionNames": partitions})

        def ended():
            status = ask(STATUS, id=launched["backfillId"])["status"]
            return status != "REQUESTED" and status

        assert wait_until(ended, 400, pause=3) == "COMPLETED_SUCCESS"

    with serving(lab) as ask:
        backfill(ask, ["feedback", "cases", "dataset"], list(map(str, days)))
        backfill(ask, ["responses", "scores", "results"], [f"new|{on}" for on in days])
    query = """SELECT day, passed, backfilled FROM results
               JOIN datasets USING (day, dataset_version) ORDER BY day"""
    assert lab.sql(query) == [(on, 2 * n + 2, True) for n, on in enumerate(days)]
    assert len(server.requests) == 6
