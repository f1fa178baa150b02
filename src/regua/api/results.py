"""What the Python API gives back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from regua.api.display import Displayed, Grid, rates
from regua.common.wording import amount, count, dollars, figure, figure_span, points_span

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 10


def frame(rows: "list[dict[str, Any]]", *columns: str) -> "pd.DataFrame":
    """`columns` are those that it has even with no rows."""
    import pandas as pd

    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(columns))


def records(rows: "pd.DataFrame") -> list[dict[str, Any]]:
    return list(rows.astype(object).where(rows.notna(), None).to_dict("records"))


def _is_complete(results: "pd.DataFrame") -> bool:
    lacks = ("errored", "skipped", "unresolved", "stopped")
    return not any(row.get(name) for row in records(results) for name in lacks)


@dataclass(frozen=True, repr=False, eq=False)
class RunReport(Displayed):
    """What `run` or `backfill` did."""

    results: "pd.DataFrame"
    """A row for each run, with the keys of `regua run --json` as columns."""
    datasets: "pd.DataFrame"
    forecasts: "pd.DataFrame"
    """Of a dry run."""
    notes: list[str]

    @property
    def complete(self) -> bool:
        """Whether every trial passed or failed."""
        return _is_complete(self.results)

    def _blocks(self) -> Iterator[str | Grid]:
        for row in records(self.datasets)[-_ROWS_SHOWN:]:
            cases = f"{row['n_dev']:,} dev and {row['n_heldout']:,} held-out cases"
            yield f"{row['suite']} · {row['day']} · {row['dataset_version']}: {cases}"
        results = records(self.results)
        yield from rates(
            results, *(name for name in ("suite", "day") if self._varies(name)), "candidate"
        )
        for row in results[-_ROWS_SHOWN:]:
            if row["gate"]:
                yield f"Gate for {row['candidate']}: {row['gate']}. {row['gate_reason']}"
        for row in records(self.forecasts):
            cost = "an unknown cost" if row["cost_usd"] is None else dollars(row["cost_usd"])
            yield f"{row['candidate']} would need {count(row['calls'], 'call')}, for {cost}."

    def _varies(self, column: str) -> bool:
        return bool(self.results[column].nunique() > 1)


@dataclass(frozen=True, repr=False, eq=False)
class TryReport(Displayed):
    """What `try_` found."""

    results: "pd.DataFrame"
    """A row for each candidate, with the keys of `regua try --json` as columns."""
    trials: "pd.DataFrame"
    """A row for each trial, with its answer, its verdicts, and those of the previous settings."""

    @property
    def complete(self) -> bool:
        return _is_complete(self.results)

    def _blocks(self) -> Iterator[str | Grid]:
        results, trials = records(self.results), records(self.trials)
        yield from (f"{r['candidate']} changed:\n{d}" for r in results if (d := r["settings_diff"]))
        flips = {("pass", "fail"): "broken", ("fail", "pass"): "fixed"}
        shown = ("candidate", "input", "previous_output", "output")
        flipped = sorted(
            [flip, *(str(trial[name]) for name in shown)]
            for trial in trials
            if (flip := flips.get((trial["previous_status"], trial["status"])))
        )
        if flipped:
            yield Grid(["", "candidate", "input", "before", "now"], flipped[:_ROWS_SHOWN])
        yield from rates(results, "candidate")
        for row in results:
            if not row["n_cases"]:
                yield f"{row['candidate']} has no failed case to try."
            elif row["n_compared"]:
                counts = f"fixed {amount(row['fixed'])} and broke {amount(row['broken'])}"
                ends = points_span(row["diff_low"], row["diff_high"])
                yield f"{row['candidate']} {counts} of {row['n_compared']:,} ({ends} points)."
            yield from row["notes"]


@dataclass(frozen=True, repr=False, eq=False)
class GateReport(Displayed):
    """The gate's decision. It is true only if it passed."""

    verdict: str
    """pass, fail or inconclusive."""
    reason: str
    rules: "pd.DataFrame"
    broken: "pd.DataFrame"
    """The dev cases to read."""
    details: "Summary"
    """All that `regua gate --json` has."""

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        """On one line, since pytest shows it in a failed assertion."""
        return f"<{self.verdict}: {self.reason}>"

    def _blocks(self) -> Iterator[str | Grid]:
        yield f"{self.details['candidate']} on {self.details['suite']}: {self.verdict}"
        yield from (f"{r['name']} ({r['verdict']}): {r['reason']}" for r in records(self.rules))
        if diff := self.details["settings_diff"]:
            yield f"Against the baseline:\n{diff}"
        if broken := records(self.broken)[:_ROWS_SHOWN]:
            yield Grid(list(broken[0]), [[str(value) for value in row.values()] for row in broken])


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """What `regua.evaluate` found. Each DataFrame has the columns of the view of its name."""

    results: "pd.DataFrame"
    scores: "pd.DataFrame"
    responses: "pd.DataFrame"
    slices: "pd.DataFrame"
    metrics: "pd.DataFrame"
    confusions: "pd.DataFrame"
    comparisons: "pd.DataFrame"
    """Each candidate against the baseline."""
    cases: "pd.DataFrame"
    """Its `rows` are the positions, in what was given, of the rows that make each case."""
    notes: list[str] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return _is_complete(self.results)

    def _blocks(self) -> Iterator[str | Grid]:
        yield from rates(records(self.results), "candidate")
        if rows := records(self.metrics):
            main = [row for row in rows if row["metric"].count(".") < 2][: 4 * _ROWS_SHOWN]
            yield Grid(
                ["metric", "candidate", "value", "95% interval", "unresolved"],
                [*map(_metric, main)],
            )
        yield from (row["conclusion"] for row in records(self.comparisons))
        unresolved = self.scores[self.scores["status"].isin(["error", "skipped"])]
        for name, rows in unresolved.groupby("candidate", sort=False):
            yield f"{name} has trials with no verdict, most often for: {rows['reason'].mode()[0]}"
        yield from self.notes


class Summary(Displayed, Mapping[str, Any]):
    """What a command prints with --json. Its keys are attributes too."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(
                f"There is no {name}. There are: {', '.join(vars(self).get('_values', ()))}"
            )
        return self._values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    def _blocks(self) -> Iterator[str | Grid]:
        lists = {
            k: v for k, v in self.items() if isinstance(v, list) and v and isinstance(v[0], dict)
        }
        yield Grid(["", ""], [[k, _cell(v)] for k, v in self.items() if k not in lists])
        for name, rows in lists.items():
            yield f"{name}: {len(rows):,}"
            headers = list(rows[0])
            yield Grid(
                headers, [[_cell(row.get(h)) for h in headers] for row in rows[:_ROWS_SHOWN]]
            )


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _metric(row: dict[str, Any]) -> list[str]:
    measured = figure(row["value"]), figure_span(row["ci_low"], row["ci_high"])
    return [row["metric"], row["candidate"], *measured, f"{row['unresolved']:,}"]
