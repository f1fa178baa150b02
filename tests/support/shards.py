"""Runs whose shards are asked side by side, each with its own view of the store, as workers do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from regua.app.evaluate import ask_shard, begin_run, shards_of
from regua.evaluation.request import RunRequest
from regua.store.store import Store
from tests.support.lab import day


def begin(lab, candidate="app"):
    lab.build()
    return begin_run(lab.store, lab.suite, day(), candidate, RunRequest(day(), day()), lab.notes)


def ask_side_by_side(lab, run, workers=4):
    def ask(shard):
        with closing(Store(lab.store.location)) as store:
            ask_shard(store, suite, run, shard, lab.notes)

    suite = lab.suite
    shards = shards_of(lab.store, suite, run)
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(ask, shards))
    return shards


class Crowd:
    """A server's `reply` that counts how many calls it holds at once."""

    def __init__(self, seconds, answer=lambda request: "yes"):
        self.seconds, self._answer = seconds, answer
        self._lock, self._now, self.most = threading.Lock(), 0, 0

    def __call__(self, request):
        with self._lock:
            self._now += 1
            self.most = max(self.most, self._now)
        time.sleep(self.seconds)
        with self._lock:
            self._now -= 1
        return self._answer(request)
