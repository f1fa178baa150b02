import subprocess
import threading
from collections import Counter

import pytest

from tests.support.lab import EQUALS, counts, numbered
from tests.support.needs import wait_until

IN_FLIGHT = 4


def run_and_kill(lab, server, after):
    """Kills `regua run` once it has these many answers, while its next calls are in flight."""
    release, lock, answered = threading.Event(), threading.Lock(), [0]
    total = len(server.requests) + after + IN_FLIGHT

    def reply(_):
        with lock:
            answered[0] += 1
            hangs = answered[0] > after
        if hangs:
            release.wait(120)
        return "yes"

    server.reply = reply
    with lab.start("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(server.requests) == total)
        finally:
            process.kill()
    release.set()
    server.reply = lambda _: "yes"


@pytest.mark.service
def test_after_two_kills_only_calls_in_flight_are_paid_twice_and_new_labels_apply(lab, server):
    app = {"http": server.url, "output": "choices.0.message.content", "version": "1"}
    lab.configure(numbered(60), candidates={"app": app | {"concurrency": IN_FLIGHT}}, checks=EQUALS)
    run_and_kill(lab, server, after=20)
    [journal] = (lab.root / "warehouse" / "journals").rglob("*.jsonl")
    with journal.open("ab") as file:
        file.write(b'{"output": "torn in the mid')
    run_and_kill(lab, server, after=20)
    assert lab.sql("FROM results") == []

    lab.configure(numbered(60, expected="no"))
    report = lab.regua("run", "--json").json
    assert counts(report["results"][0]) == (0, 60, 0, 0)
    assert len(server.requests) == 60 + 2 * IN_FLIGHT
    assert len(Counter(request.body["input"] for request in server.requests)) == 60
    version = report["datasets"][0]["dataset_version"]
    assert lab.sql("SELECT dataset_version, count(*) FROM scores GROUP BY ALL") == [(version, 60)]
