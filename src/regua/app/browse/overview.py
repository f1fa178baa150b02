"""One day of a suite: its rates, the trend up to it, and what stands against trusting them."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import date, timedelta

from regua.analysis.daily import gate_of_day
from regua.analysis.gate.decide import Decision
from regua.analysis.gate.rules import Rule
from regua.analysis.gate.trust import distrust
from regua.analysis.health import health_of
from regua.app.browse.judges import TrustedJudge, trusted_judges
from regua.common.errors import InputError, ReguaError
from regua.common.values import digest
from regua.evaluation.changes import model_of
from regua.evaluation.results.finished import RunResult, current_runs
from regua.evaluation.results.reading import (
    by_metadata,
    commonest_confusions,
    commonest_problems,
    details,
    main_metrics,
    weakest_details,
)
from regua.review.tables import Row, fetch, runs_of_day
from regua.store.memo import forget, remembered
from regua.store.store import Store
from regua.store.tables.datasets import DATASETS
from regua.store.tables.decisions import COMPARISONS
from regua.store.tables.metrics import MEASUREMENTS, METRICS
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

_DETAILS = 8
TREND = timedelta(days=90)
# A gate also depends on files that no fingerprint here covers, such as a judge's labels.
_FRESH_SECONDS = 3600
_deciding = ThreadPoolExecutor(2)

Decided = tuple[list[Decision | None], list[str]]
"""Each run's gate, and the warnings of them all."""
Slices = dict[str, dict[str, Row]]
"""By value, and then by candidate."""


@dataclass(frozen=True)
class CandidateSummary:
    """One candidate's run of the day, with its comparison to the baseline and its gate."""

    run: RunResult
    model: str | None
    result: Row
    against_baseline: Row | None
    gate: Decision | None
    problems: list[tuple[int, str, str]]
    weakest: list[Row]
    """Of its metrics' classes and fields."""
    confusions: list[Row]


@dataclass(frozen=True)
class Overview:
    """All that the overview page and the report show of one day of a suite."""

    standings: list[CandidateSummary]
    """The baseline's first."""
    slices: dict[str, Slices]
    synthetic: dict[str, Row]
    """By candidate, where the headline leaves synthetic cases out."""
    metadata: Slices
    metrics: Slices
    """Their main numbers."""
    metric_history: list[Row]
    """Of the runs that were graded as the day's were."""
    history: list[Row]
    is_decided: bool
    """False while the gates and the warnings are still being worked out."""
    warnings: list[str]
    distrusted: list[Rule]
    judges: list[TrustedJudge]

    @property
    def runs(self) -> list[RunResult]:
        return [one.run for one in self.standings]


def latest_runs(store: Store, suite: Suite) -> list[RunResult]:
    """The dev runs of the last day that has any, the baseline's first."""
    return runs_of_day(store, suite)


def days_run(store: Store, suite: Suite) -> list[str]:
    """Newest first."""
    return sorted({file.keys["day"] for file in current_runs(store, suite.name).files})[::-1]


def read_overview(
    store: Store, suite: Suite, day: date | None, patience: float | None = None
) -> Overview | None:
    """None until something has run. It waits `patience` seconds for the gates, or until done."""
    if not (runs := runs_of_day(store, suite, day)):
        if day:
            raise InputError(f"{suite.name} has no dev run on {day}. The results view lists days.")
        return None
    day, distrusted = runs[0].day, distrust(store, suite)
    history = _history(store, suite, day)
    results = {row["run_id"]: row for row in history}
    compared = {row["run_id"]: row for row in store.select(COMPARISONS, suite.name, day=day).rows()}
    decided = _decisions(store, suite, runs, distrusted, patience)
    gates, warnings = decided or ([None] * len(runs), [])
    standings = [
        CandidateSummary(
            run=run,
            model=model_of(store, run),
            result=results[run.run_id],
            against_baseline=compared.get(run.run_id),
            gate=gate,
            problems=commonest_problems(store, run.run_id, 3) if run.unresolved else [],
            weakest=weakest_details(store, run.run_id, _DETAILS),
            confusions=commonest_confusions(store, run.run_id, _DETAILS),
        )
        for run, gate in zip(runs, gates, strict=True)
    ]
    slices = _slices(store, runs)
    origins, names = slices.pop("origin"), [run.candidate for run in runs]
    # Production and synthetic rates are not one series.
    alike = [r for r in history if r["origin"] == runs[0].origin and r["candidate"] in names]
    return Overview(
        standings=standings,
        slices=slices,
        synthetic=origins.get("synthetic", {}) if len(origins) > 1 else {},
        metadata=by_metadata({r.candidate: details(store, r.run_id)["slices"] for r in runs}),
        metrics=_metrics(store, runs),
        metric_history=_metric_history(store, suite, runs, alike),
        history=alike,
        is_decided=decided is not None,
        warnings=warnings,
        distrusted=distrusted,
        judges=trusted_judges(store, suite),
    )


def _history(store: Store, suite: Suite, day: date) -> list[Row]:
    first, last = (day - TREND).isoformat(), day.isoformat()
    files = current_runs(store, suite.name).where(lambda file: first < file.keys["day"] <= last)
    with store.sql(results=files) as database:
        return fetch(database, "FROM results ORDER BY day, run_id")


def _metrics(store: Store, runs: list[RunResult]) -> Slices:
    found: Slices = {}
    for run in runs:
        for row in main_metrics(store, run.run_id):
            found.setdefault(row["metric"], {})[run.candidate] = row
    return found


def _metric_history(
    store: Store, suite: Suite, runs: list[RunResult], results: list[Row]
) -> list[Row]:
    """A metric that has been edited is another number under the same name."""
    ids = {row["run_id"] for row in results}

    def graded(run_id: str) -> dict[str, str]:
        files = store.select(MEASUREMENTS, suite.name, run_id=run_id).files
        return files[0].keys["fingerprints"] if files else {}

    if not (now := graded(runs[0].run_id)):
        return []
    alike = {
        (file.keys["run_id"], name)
        for file in store.select(MEASUREMENTS, suite.name).files
        for name, fingerprint in file.keys["fingerprints"].items()
        if now.get(name) == fingerprint
    }
    files = store.select(METRICS, suite.name, is_detail=False).where(
        lambda f: f.keys["run_id"] in ids
    )
    rows = (
        row for row in files.rows() if (row["run_id"], row["metric"].partition(".")[0]) in alike
    )
    return sorted((row for row in rows if row["n"]), key=lambda row: row["day"])


def _decisions(
    store: Store,
    suite: Suite,
    runs: list[RunResult],
    distrusted: list[Rule],
    patience: float | None,
) -> Decided | None:
    """They read every case of several runs, which on a large suite outlasts a reader's patience."""
    name = ("decided", suite.name, runs[0].day)
    work = remembered(
        name,
        [store.select(table, suite.name) for table in (RESULTS, DATASETS)],
        (_settings(suite), repr(distrusted), time.time() // _FRESH_SECONDS),
        lambda: _deciding.submit(lambda: _decide(Store(store.storage), suite, runs)),
    )
    if not wait([work], patience).done:
        return None
    if work.exception():
        forget(name)
    return work.result()


def _decide(store: Store, suite: Suite, runs: list[RunResult]) -> Decided:
    warnings: dict[str, None] = {}
    for run in runs:
        found = health_of(store, suite, run)
        if run is not runs[0]:  # It is said of the suite, and would be said again for each.
            del found["cases_passable"]
        warnings |= dict.fromkeys(text for texts in found.values() for text in texts)
    is_past = runs[0].day.isoformat() < days_run(store, suite)[0]
    return [gate_of_day(store, suite, run, is_past) for run in runs], list(warnings)


def _settings(suite: Suite) -> str:
    """Changes with suite.yaml, and with the code that it names."""
    try:
        code = [suite.checks_fingerprint(), *(c.fingerprint() for c in suite.candidates.values())]
    except ReguaError as error:
        code = [str(error)]
    return digest(repr(suite), code)


def _slices(store: Store, runs: list[RunResult]) -> dict[str, Slices]:
    """Within a dimension, the values that the first candidate fails most come first."""
    found: dict[str, Slices] = {"failure_mode": {}, "check": {}, "origin": {}}
    for run in runs:
        for row in sorted(details(store, run.run_id)["slices"], key=lambda row: -row["failed"]):
            if row["dimension"] in found:
                found[row["dimension"]].setdefault(row["value"], {})[run.candidate] = row
    return found
