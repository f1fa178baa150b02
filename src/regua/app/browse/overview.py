"""One day of a suite: its rates, the trend up to it, and what stands against trusting them."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from regua.analysis.gate.rules import Rule
from regua.analysis.health import Finding
from regua.app.browse.decisions import Deciding
from regua.app.browse.judges import TrustedJudge, trusted_judges
from regua.app.browse.standings import (
    Standing,
    against_baseline,
    cases_by_status,
    heldout_doubt,
    newest_of,
)
from regua.common.errors import InputError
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
from regua.review.tables import Row, fetch, runs_as_of
from regua.store.store import Store
from regua.store.tables.metrics import MEASUREMENTS, METRICS
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

_DETAILS = 8
TREND = timedelta(days=90)

Slices = dict[str, dict[str, Row]]
"""By value, and then by candidate."""


@dataclass(frozen=True)
class Overview:
    """All that the overview page and the report show of one day of a suite."""

    day: date
    standings: list[Standing]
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
    warnings: list[tuple[RunResult, Finding]]
    distrusted: list[Rule]
    judges: list[TrustedJudge]

    @property
    def unlike(self) -> list[RunResult]:
        """The runs whose cases or checks are not those of the newest."""
        return [run for run in self.runs if not run.is_like(newest_of(self.runs))]

    @property
    def runs(self) -> list[RunResult]:
        return [one.run for one in self.standings]


def standing_names(store: Store, suite: Suite, day: date | None) -> list[str]:
    """The names of the overview's runs, as `regua compare` takes them."""
    return [f"{r.candidate}@{r.day}" if day else r.candidate for r in runs_as_of(store, suite, day)]


def days_run(store: Store, suite: Suite) -> list[str]:
    """Newest first."""
    return sorted({file.keys["day"] for file in current_runs(store, suite.name).files})[::-1]


def read_overview(
    store: Store, suite: Suite, day: date | None, patience: float | None = None
) -> Overview | None:
    """None until something has run. It waits `patience` seconds for the gates, or until done."""
    if not (runs := runs_as_of(store, suite, day)):
        if day:
            raise InputError(f"{suite.name} has no dev run on {day}. The results view lists days.")
        return None
    day = max(run.day for run in runs)
    deciding, history = Deciding(store, suite, runs, day), _history(store, suite, day)
    compared = against_baseline(store, suite, runs)
    standings = [
        Standing(
            run=run,
            model=model_of(store, run),
            result=next(store.select(RESULTS, suite.name, run_id=run.run_id).rows()),
            against_baseline=compared.get(run.run_id),
            gate=None,
            problems=commonest_problems(store, run.run_id, 3) if run.unresolved else [],
            weakest=weakest_details(store, run.run_id, _DETAILS),
            confusions=commonest_confusions(store, run.run_id, _DETAILS),
            has_older_checks=run.checks_fingerprint != newest_of(runs).checks_fingerprint,
            heldout_doubt=heldout_doubt(store, suite, run),
            cases_by_status=cases_by_status(store, run),
        )
        for run in runs
    ]
    sliced = {run.candidate: details(store, run.run_id)["slices"] for run in runs}
    slices = _slices(sliced)
    origins, names = slices.pop("origin"), [run.candidate for run in runs]
    # Production and synthetic rates are not one series.
    alike = [r for r in history if r["origin"] == runs[0].origin and r["candidate"] in names]
    if decided := deciding.result(patience):
        gated = zip(standings, decided.gates, strict=True)
        standings = [replace(one, gate=gate) for one, gate in gated]
    return Overview(
        day=day,
        standings=standings,
        slices=slices,
        synthetic=origins.get("synthetic", {}) if len(origins) > 1 else {},
        metadata=by_metadata(sliced),
        metrics=_metrics(store, runs),
        metric_history=_metric_history(store, suite, runs, alike),
        history=alike,
        is_decided=decided is not None,
        warnings=decided.warnings if decided else [],
        distrusted=deciding.distrusted,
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


def _slices(sliced: dict[str, list[Row]]) -> dict[str, Slices]:
    """Within a dimension, the values that have the most failures in all these runs come first."""
    found: dict[str, Slices] = {"failure_mode": {}, "check": {}, "origin": {}}
    for candidate, rows in sliced.items():
        for row in rows:
            if row["dimension"] in found:
                found[row["dimension"]].setdefault(row["value"], {})[candidate] = row

    def failures(item: tuple[str, dict[str, Row]]) -> int:
        return sum(row["failed"] for row in item[1].values())

    return {
        name: dict(sorted(own.items(), key=failures, reverse=True)) for name, own in found.items()
    }
