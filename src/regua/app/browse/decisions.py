"""The gates and the warnings of some runs, worked out while the rest of a page is."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import date

from regua.analysis.daily import gate_of_day
from regua.analysis.gate.decide import Decision
from regua.analysis.gate.trust import distrust
from regua.analysis.health import Finding, findings_of
from regua.common.errors import ReguaError
from regua.common.values import digest
from regua.evaluation.changes import model_of
from regua.evaluation.results.finished import RunResult, current_runs
from regua.store.memo import forget, remembered
from regua.store.store import Store
from regua.store.tables.datasets import DATASETS, WEIGHTS
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

# A gate also depends on files that no fingerprint here covers, such as a judge's labels.
_FRESH_SECONDS = 3600
_TRIALS_WORTH_WAITING_FOR = 100_000
_deciding = ThreadPoolExecutor(2)


@dataclass(frozen=True)
class Decided:
    gates: list[Decision | None]
    warnings: list[tuple[RunResult, Finding]]


class Deciding:
    """They read every case of several runs, which on a large suite outlasts a reader's patience."""

    def __init__(self, store: Store, suite: Suite, runs: list[RunResult], day: date) -> None:
        self._began, self._name = time.monotonic(), ("decided", suite.name, day)
        self._is_long = sum(run.n_trials for run in runs) > _TRIALS_WORTH_WAITING_FOR
        self.distrusted = distrust(store, suite)
        self._work: Future[Decided] = remembered(
            self._name,
            [store.select(table, suite.name) for table in (RESULTS, DATASETS, WEIGHTS)],
            (_settings(suite), repr(self.distrusted), time.time() // _FRESH_SECONDS),
            lambda: _deciding.submit(lambda: _decide(Store(store.storage), suite, runs, day)),
        )

    def result(self, patience: float | None) -> Decided | None:
        """None if they are not in within `patience` seconds of being asked for."""
        left = patience and max(self._began + patience - time.monotonic(), 0) * (not self._is_long)
        if not wait([self._work], left).done:
            return None
        if self._work.exception():
            forget(self._name)
        return self._work.result()


def _decide(store: Store, suite: Suite, runs: list[RunResult], day: date) -> Decided:
    warnings: dict[str, tuple[RunResult, Finding]] = {}
    for run in runs:
        for own in findings_of(store, suite, run, of_the_suite=run is runs[0]).values():
            warnings |= {one.text: (run, one) for one in own}
    is_past = any(f.keys["day"] > day.isoformat() for f in current_runs(store, suite.name).files)

    def gate(run: RunResult) -> Decision | None:
        is_known = run.candidate in (*suite.candidates, model_of(store, run))
        return gate_of_day(store, suite, run, is_past) if is_known else None

    return Decided([*map(gate, runs)], [*warnings.values()])


def _settings(suite: Suite) -> str:
    """Changes with suite.yaml, and with the code that it names."""
    try:
        code = [suite.checks_fingerprint(), *(c.fingerprint() for c in suite.candidates.values())]
    except ReguaError as error:
        code = [str(error)]
    return digest(repr(suite), code)
