"""Slowing down under a rate limit, and stopping when more calls would be futile."""

from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.calls import caller, pace
from regua.calls.pace import Pace
from tests.support.judges import judge, verdict
from tests.support.lab import EQUALS, counts, number_of, numbered
from tests.support.server import Reply


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(pace, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(pace, "LONGEST_PAUSE", 0.02)


def shop(lab, candidate, n):
    return lab.configure(numbered(n), candidates={"c": candidate}, checks=EQUALS)


def paced(n, allows, state=None, now=0.0):
    """Sends on a simulated clock until n calls are answered. Gives their times, and the 429s."""
    state, answered, limited = state or Pace(), [], 0
    while len(answered) < n:
        now = max(now, state.next_call) + 0.001
        state.last_call, is_allowed = now, allows(now, answered)
        state.learn(now, now, not is_allowed)
        answered += [now] * is_allowed
        limited += not is_allowed
    return answered, limited


@given(st.integers(3, 500), st.sampled_from([1, 10, 60]))
def test_any_limit_is_used_well_and_then_forgotten(calls, seconds):
    def allows(now, answered):
        return len(answered) < calls or answered[-calls] <= now - seconds

    state = Pace()
    answered, _ = paced(8 * calls, allows, state)
    assert answered[-1] <= 2 * 8 * seconds
    paced(150, lambda *_: True, state, answered[-1])
    assert state.gap == state.pause == 0


def test_15_calls_a_minute_cost_fewer_refusals_than_answers():
    answered, limited = paced(130, lambda now, times: len(times) < 15 or times[-15] <= now - 60)
    assert answered[-1] < 11 * 60
    assert limited < 130


@pytest.mark.parametrize("kind", ["app", "model"])
@pytest.mark.service
def test_a_rate_limit_with_no_hint_leaves_no_error(lab, server, short_pauses, kind):
    numbers = count()
    server.reply = lambda _: Reply(status=429) if 5 <= next(numbers) < 25 else "yes"
    result = shop(lab, getattr(server, kind)(concurrency=2), 10).evaluate()
    assert (counts(result), result["calls"]) == ((10, 0, 0, 0), 30)


def test_a_rate_limit_in_mid_conversation_repeats_only_that_turn(lab, server, short_pauses):
    replies = iter(["hello", Reply(status=429), "yes"])
    server.reply = lambda _: next(replies)
    shop(lab, server.app(), 0).configure(numbered(1, context=["bye"]), user={"turns": "context"})
    assert lab.evaluate()["passed"] == 1
    assert [request.body["input"] for request in server.requests[1:]] == ["bye", "bye"]


def test_a_rate_limit_that_never_lifts_stops_the_candidate(lab, server, short_pauses, monkeypatch):
    monkeypatch.setattr(caller, "RATE_LIMIT_SECONDS", 0.1)
    server.reply = lambda _: Reply(status=429)
    assert "rate limit" in shop(lab, server.app(), 50).evaluate()["stopped"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(status=400), "HTTP 400"),
        (Reply(status=402), "out of credit"),
        (Reply({"error": {"code": "insufficient_quota"}}, 429), "out of credit"),
        (Reply({"other": 1}), "cannot be read"),
    ],
)
def test_what_no_retry_mends_stops_it_and_is_named(lab, server, reply, cause):
    numbers = count()
    server.reply = lambda _: "yes" if next(numbers) == 0 else reply
    assert cause in shop(lab, server.app(concurrency=1), 40).evaluate()["stopped"]
    assert len(server.requests) == 1 + caller.MAX_REFUSALS_IN_A_ROW


def test_cases_that_are_always_refused_do_not_stop_every_rerun(lab, server, monkeypatch):
    monkeypatch.setattr(caller, "MAX_REFUSALS_IN_A_ROW", 3)
    refused = set()

    def reply(request):
        refused.update([number_of(request.body["input"])] * (len(refused) < 3))
        return Reply(status=400) if number_of(request.body["input"]) in refused else "yes"

    server.reply = reply
    shop(lab, server.app(concurrency=1), 10)
    results = [lab.evaluate() for _ in range(2)]
    assert [(r["passed"], bool(r["stopped"])) for r in results] == [(0, True), (7, False)]


@pytest.mark.parametrize(("takes_plain", "passed", "calls"), [(True, 4, 5), (False, 0, 8)])
def test_a_judge_that_refuses_a_schema_is_asked_without(lab, server, takes_plain, passed, calls):
    def reply(request):
        is_taken = takes_plain and "response_format" not in request.body
        return verdict(True) if is_taken else Reply(status=400)

    server.reply = reply
    check = judge(server, judge=server.model("judge", retries=0, concurrency=1))
    result = shop(lab, {"echo": "yes"}, 4).configure(checks={"j": check}).evaluate()
    assert (result["passed"], len(server.requests)) == (passed, calls)
    assert lab.column("SELECT sum(calls) FROM spend WHERE purpose = 'j'") == [calls]
    assert lab.evaluate()["calls"] == (0 if takes_plain else calls)
