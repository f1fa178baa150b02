import pytest

from regua.common.errors import ReguaError
from regua.evaluation.responses import collect
from regua.evaluation.responses.collect import ask_shard, complete_run, shards_of
from tests.support.lab import EQUALS, numbered
from tests.support.shards import ask_side_by_side, begin


@pytest.fixture
def shop(lab, server, monkeypatch):
    monkeypatch.setattr(collect, "MIN_CALLS_TO_SHARD", 20)
    return lab.configure(numbered(20), trials=2, candidates={"app": server.app()}, checks=EQUALS)


def test_shards_ask_each_trial_once_and_leave_nothing_for_the_last_step(shop, server):
    run = begin(shop)
    assert len(ask_side_by_side(shop, run)) > 1
    assert len(server.requests) == 40
    collected = complete_run(shop.store, shop.suite, run, shop.notes)
    assert (collected.n_trials, collected.n_asked, len(server.requests)) == (40, 40, 40)


def test_a_shard_done_twice_or_never_changes_nothing(shop, server):
    run = begin(shop)
    shard = shards_of(shop.store, shop.suite, run)[0]
    for _ in range(2):
        ask_shard(shop.store, shop.suite, run, shard, shop.notes)
    assert 0 < len(server.requests) < 40
    complete_run(shop.store, shop.suite, run, shop.notes)
    assert (shop.evaluate()["passed"], len(server.requests)) == (40, 40)


def test_a_run_with_little_left_to_ask_is_not_cut_up(shop):
    shop.evaluate()
    shop.configure(numbered(22))
    assert shards_of(shop.store, shop.suite, begin(shop)) == []


def test_a_worker_that_has_another_version_of_the_candidate_asks_nothing(shop, server):
    run = begin(shop)
    shop.configure(candidates={"app": server.app(version="2")})
    with pytest.raises(ReguaError, match="same project and environment"):
        ask_shard(shop.store, shop.suite, run, "0", shop.notes)
    assert not server.requests
