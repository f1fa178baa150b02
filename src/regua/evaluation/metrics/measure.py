"""Takes every metric's readings while a run is graded."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from regua.calls.cache import Asker, CallCache
from regua.common.secrets import Scrubber
from regua.common.values import storable
from regua.evaluation.runs import Run
from regua.evaluation.scores.trials import cleaned_reason
from regua.kinds.checks.base import Trial
from regua.kinds.metrics.base import Metric, Reading
from regua.store.tables.metrics import MEASUREMENTS
from regua.store.transaction import Transaction
from regua.suite.model import Suite

Answered = tuple[dict[str, Any], Trial]
"""A response, and the trial as a check sees it."""


class Measuring:
    def __init__(
        self, transaction: Transaction, suite: Suite, run: Run, cache: CallCache | None
    ) -> None:
        self._suite, self._cache = suite, cache
        forms = {name: asdict(metric.form) for name, metric in suite.metrics.items()}
        keys = {
            "forms": forms,
            "fingerprints": {n: m.fingerprint() for n, m in suite.metrics.items()},
        }
        self._writer = run.writer(transaction, MEASUREMENTS, **keys) if forms else None

    def add(self, batch: Sequence[Answered]) -> None:
        if self._writer:
            for row in measure_all(self._suite, batch, self._cache):
                self._writer.add(row)


def measure_all(
    suite: Suite, batch: Sequence[Answered], cache: CallCache | None
) -> Iterator[dict[str, Any]]:
    """Rows of `measurements`."""
    scrubber = Scrubber()
    for name, metric in suite.metrics.items():
        for (response, _), readings in zip(batch, _read(name, metric, batch, cache), strict=True):
            place = {"case_id": response["case_id"], "trial": response["trial"], "metric": name}
            for one in readings:
                reason = cleaned_reason(suite, scrubber, one.reason, one.value is None)
                texts = {"part": one.part, "expected": one.expected, "predicted": one.predicted}
                texts = {key: text and storable(text) for key, text in texts.items()}
                yield place | texts | {"value": one.value, "reason": reason}


def _read(
    name: str, metric: Metric, batch: Sequence[Answered], cache: CallCache | None
) -> list[list[Reading]]:
    trials = [(response, _as_measured(metric, response, trial)) for response, trial in batch]

    def consult(asker: Asker) -> list[list[Reading]]:
        return [metric.measure(t, r["error"], asker(name, r["case_id"])) for r, t in trials]

    if cache and metric.models:
        return cache.settle(consult)
    return [metric.measure(trial, response["error"]) for response, trial in trials]


def _as_measured(metric: Metric, response: dict[str, Any], trial: Trial) -> Trial:
    """A reply with no text is an answer, and a bad one. It must not drop out of a mean."""
    if metric.reads_retrieved and response["context"] is None:
        trial = replace(trial, context=None)
    return replace(trial, output="") if trial.output is None else trial
