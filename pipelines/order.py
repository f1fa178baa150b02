"""What `regua run` or `regua backfill` was asked to do, carried out or only rehearsed."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Protocol

from regua import clock
from regua.decide.experiments import killed_before
from regua.errors import IncompleteError, ReguaError
from regua.feedback.pull import pull, window_for
from regua.privacy.retention import expire_feedback
from regua.progress import Progress
from regua.responses.forecast import Forecast, forecast
from regua.responses.preflight import preflight
from regua.responses.runs import Launch
from regua.store.store import Store
from regua.suite.borrowing import with_model
from regua.suite.model import Suite
from regua.versions.build import Dataset
from regua.versions.looks import require_allowance
from regua.versions.publish import publish_dataset
from regua.versions.published import days_versions, resolve_version


@dataclass(frozen=True)
class Order:
    first: date
    last: date
    candidates: Sequence[str] = ()
    """By default, all of them."""
    models: Sequence[str] = ()
    backfill: bool = False
    heldout: bool = False
    reason: str | None = None
    dataset_version: str | None = None
    fresh: bool = False
    began: datetime = field(default_factory=clock.now)

    def launch(self, version: str | None) -> Launch:
        return Launch(
            id="",
            began=self.began,
            split="heldout" if self.heldout else "dev",
            dataset_version=version,
            off_schedule=self.dataset_version is not None,
            fresh=self.fresh,
            backfill=self.backfill,
            reason=self.reason,
        )


@dataclass
class Receipt:
    """Filled in as the work goes, so that what was done can be shown even after an error."""

    suite: str
    feedback: dict[str, Any] | None = None
    datasets: list[dict[str, Any]] = field(default_factory=list)
    results: list[dict[str, Any]] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    errors: list[ReguaError] = field(default_factory=list)


class _Builder(Protocol):
    def pull(self, first: date, last: date) -> dict[str, Any]: ...

    def build(self, day: date) -> dict[str, Any]: ...


def execute(store: Store, suite: Suite, order: Order, receipt: Receipt, progress: Progress) -> None:
    suite, names = _prepare(store, suite, order, progress)
    if order.heldout:
        require_allowance(store, suite, order.reason)
    from regua.pipelines.launcher import Launcher  # Only now: a mistake should be told at once.

    with closing(Launcher(store, suite, progress)) as launcher:
        for day, version in _versions(store, suite, order, launcher, receipt).items():
            for name in list(names):
                try:
                    result = launcher.evaluate(day, name, order.launch(version))
                except IncompleteError as error:
                    receipt.errors.append(error)
                    break
                receipt.results.append(result)
                # Its later days would only replace good results with ones that were never asked.
                if result["stopped"]:
                    names.remove(name)


def build_today(store: Store, suite: Suite, progress: Progress) -> None:
    """Pulls and publishes, and evaluates nothing."""
    today, receipt = clock.today(), Receipt(suite.name)
    execute(store, suite.changed(candidates={}), Order(today, today), receipt, progress)
    for error in receipt.errors:
        raise error


def rehearse(
    store: Store, suite: Suite, order: Order, receipt: Receipt, progress: Progress
) -> None:
    """Builds the datasets in a copy of the store, and counts the calls that they would need."""
    suite, names = _prepare(store, suite, order, progress)
    with store.rehearsal(suite.name) as copy:
        versions = _versions(copy, suite, order, _Rehearsal(copy, suite, progress), receipt)
        launches = {day: order.launch(version) for day, version in versions.items()}
        receipt.forecasts += [forecast(copy, suite, name, launches) for name in names]


def _prepare(
    store: Store, suite: Suite, order: Order, progress: Progress
) -> tuple[Suite, list[str]]:
    suite.check_day(order.first)
    suite.check_day(order.last)
    for model in order.models:
        suite = with_model(suite, model)
    names = list(dict.fromkeys([*(order.candidates or suite.candidates), *order.models]))
    notes = preflight(suite, names)
    for note in notes + [line for name in names for line in killed_before(store, suite, name)]:
        progress.note(note)
    return suite, suite.baseline_first(names)


def _versions(
    store: Store, suite: Suite, order: Order, builder: _Builder, receipt: Receipt
) -> dict[date, str]:
    """Each day's version, built where it has to be."""
    if order.dataset_version is not None:
        return {order.last: resolve_version(store, suite.name, order.dataset_version)}
    days = clock.days_between(order.first, order.last)
    published = days_versions(store, suite.name)
    kept_until = date.max if order.backfill and order.candidates else suite.last_expired_day
    versions = {d: published[d] for d in days if d in published and d <= (kept_until or date.min)}
    if missing := [day for day in days if day not in versions]:
        receipt.feedback = builder.pull(missing[0], missing[-1])
    for day in missing:
        try:
            built = builder.build(day)
        except IncompleteError as error:
            receipt.errors.append(error)
        else:
            receipt.datasets.append({"suite": suite.name, "day": day} | built)
            versions[day] = built["dataset_version"]
    return dict(sorted(versions.items()))


@dataclass
class _Rehearsal:
    store: Store
    suite: Suite
    progress: Progress

    def pull(self, first: date, last: date) -> dict[str, Any]:
        window = window_for(self.suite, first, last)
        pulled = pull(self.store, self.suite, window, lambda _: None, self.progress)
        expire_feedback(self.store, self.suite)
        return pulled.counts()

    def build(self, day: date) -> dict[str, Any]:
        return publish_dataset(
            self.store, self.suite, day, self._not_empty, self.progress, None
        ).summary()

    def _not_empty(self, dataset: Dataset) -> None:
        if not len(dataset.cases):
            raise dataset.emptiness(self.suite.name)
