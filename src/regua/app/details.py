"""What a summary tells of a finished run, beside its totals."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from regua.analysis.gap import Gap, gap_of
from regua.analysis.since import Since, since_previous_run
from regua.app.run import RunReport
from regua.evaluation.changes import model_of
from regua.evaluation.results.ambiguous import ambiguous_extracts
from regua.evaluation.results.finished import run_by_id
from regua.evaluation.results.reading import (
    by_metadata,
    commonest_confusions,
    commonest_problems,
    details,
    flaky_cases,
    main_metrics,
    unmeasured,
    weakest_details,
)
from regua.evaluation.results.slices import SLICED_BY
from regua.store.store import Store
from regua.store.tables.decisions import COMPARISONS
from regua.store.tables.runs import SPEND

Row = dict[str, Any]


class RunDetails:
    """A row of `results`, and what the store knows of that run. Each part is read on first use."""

    def __init__(self, store: Store, result: Row) -> None:
        self._store, self._run_id, self.result = store, result["run_id"], result

    @cached_property
    def _tables(self) -> dict[str, list[Row]]:
        return details(self._store, self._run_id)

    @property
    def slices(self) -> list[Row]:
        """Those that a summary shows, in its order."""
        return [row for by in SLICED_BY for row in self._tables["slices"] if row["dimension"] == by]

    @cached_property
    def metrics(self) -> list[Row]:
        return main_metrics(self._store, self._run_id)

    @cached_property
    def unmeasured(self) -> dict[str, str]:
        return unmeasured(self._store, self._run_id)

    def weakest(self, limit: int) -> list[Row]:
        return weakest_details(self._store, self._run_id, limit)

    def confusions(self, limit: int) -> list[Row]:
        return commonest_confusions(self._store, self._run_id, limit)

    @property
    def reliability(self) -> list[Row]:
        return self._tables["reliability"]

    @cached_property
    def flaky(self) -> list[str]:
        is_repeated = self.result["n_trials"] > self.result["n_cases"]
        return flaky_cases(self._store, self._run_id) if is_repeated else []

    @cached_property
    def gap(self) -> Gap | None:
        return gap_of(self._store, run_by_id(self._store, self._run_id))

    @cached_property
    def model(self) -> str | None:
        return model_of(self._store, run_by_id(self._store, self._run_id))

    @cached_property
    def since(self) -> Since | None:
        return since_previous_run(self._store, run_by_id(self._store, self._run_id))

    @cached_property
    def against_baseline(self) -> Row | None:
        files = self._store.select(COMPARISONS, self.result["suite"], day=self.result["day"])
        return next((row for row in files.rows() if row["run_id"] == self._run_id), None)

    @cached_property
    def ambiguous_extracts(self) -> list[str]:
        is_dev = self.result["split"] == "dev"
        return ambiguous_extracts(self._store, self._run_id) if is_dev else []

    @cached_property
    def presumed(self) -> tuple[int, float]:
        """Requests that may have been billed and gave no cost: how many, and in dollars."""
        files = self._store.select(SPEND, self.result["suite"], run_id=self._run_id)
        rows = [row for row in files.rows() if row["presumed_usd"]]
        return sum(r["presumed_calls"] for r in rows), sum(r["presumed_usd"] for r in rows)

    def problems(self, limit: int) -> list[tuple[int, str, str]]:
        return commonest_problems(self._store, self._run_id, limit)

    def summary(self) -> Row:
        more: Row = {"gap": self.gap and asdict(self.gap), "flaky": self.flaky}
        more |= {"model": self.model, "changes": self.since and self.since.summary()}
        return self.result | self._tables | more


def metadata_slices(runs: list[RunDetails]) -> dict[str, dict[str, Row]]:
    return by_metadata({run.result["candidate"]: run._tables["slices"] for run in runs})


def summarize(store: Store, reports: list[RunReport]) -> dict[str, list[Row]]:
    """What `regua run --json` prints."""
    return {
        "feedback": [{"suite": one.suite} | one.feedback for one in reports if one.feedback],
        "datasets": [dataset for one in reports for dataset in one.datasets],
        "results": [RunDetails(store, r).summary() for one in reports for r in one.results],
        "production": [day for one in reports for day in one.production or ()],
        "forecasts": [asdict(forecast) for one in reports for forecast in one.forecasts],
        "errors": [{"suite": one.suite, "error": str(e)} for one in reports for e in one.errors],
    }
