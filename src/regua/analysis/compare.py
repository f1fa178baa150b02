"""Compares runs with a baseline's, and says in a sentence what that shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from regua.analysis.difference import (
    NO_TRAFFIC,
    Difference,
    Paired,
    TrafficDifference,
    by_traffic,
    difference,
    pair,
)
from regua.analysis.metrics import MetricDifference, metric_differences
from regua.common.errors import IncompleteError, InputError
from regua.common.wording import amount, count, p_text
from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.metadata import metadata_slices
from regua.evaluation.results.slices import is_metadata
from regua.evaluation.results.tallies import ALL, Cases, Slice, Tallies, Tally, read_tallies
from regua.stats.paired import holm
from regua.stats.rates import ALPHA
from regua.store.store import Store
from regua.store.tables.datasets import CASES
from regua.store.tables.runs import SCORES


@dataclass(frozen=True)
class Comparison:
    """One run against a baseline's, on the cases that they share."""

    base: RunResult
    run: RunResult
    whole: Difference
    slices: dict[Slice, Difference]
    paired: Paired
    left_out: int
    """Cases that only one of the two versions has, or that differ between them."""
    n_compared: int = 1
    """How many candidates the p-value and the interval are corrected for."""
    alpha: float = ALPHA
    asked_as: tuple[str, str] | None = None
    """How a person named the two runs."""
    traffic: TrafficDifference | None = None
    slices_by_traffic: dict[Slice, TrafficDifference] = field(default_factory=dict)
    """Of metadata, where each row counts under its own value."""
    metrics: list[MetricDifference] = field(default_factory=list)

    def stands_out(self, key: Slice) -> bool:
        """Whether a metadata slice's difference is more than chance, among so many slices."""
        if not (is_metadata(key[0]) and (part := self.slices.get(key))):
            return False
        n = sum(is_metadata(dimension) for dimension, _ in self.slices)
        return part.p_value * n < ALPHA and part.ci_low * part.ci_high > 0

    @property
    def metadata_slices(self) -> list[Slice]:
        """Those that clearly differ first, then those whose traffic moves most, and then by how
        near they come to differing. One that is no case's own value is there by traffic alone."""

        def order(key: Slice) -> tuple[Any, ...]:
            part, weighed = self.slices.get(key), self.slices_by_traffic.get(key)
            is_clear = self.stands_out(key)
            moved = abs(weighed.diff) * weighed.rows if weighed and self.run.has_repeats else 0
            by_case = (part.p_value, -part.n) if part else (1, 0)
            return not is_clear, 0 if is_clear else -moved, *by_case, key

        return sorted(
            (k for k in self.slices | self.slices_by_traffic if is_metadata(k[0])), key=order
        )

    @property
    def verdict(self) -> str:
        """The interval and the test must agree: with few families, one alone can mislead."""
        whole, is_shown = self.whole, self.whole.p_value < self.alpha
        if is_shown and (whole.ci_low > 0 or whole.ci_high < 0):
            return "better" if whole.ci_low > 0 else "worse"
        return "unclear"

    @property
    def names(self) -> tuple[str, str]:
        """The baseline's and the candidate's, told apart by as little as it takes."""
        if self.asked_as and "~" in "".join(self.asked_as):
            return self.asked_as
        if self.base.candidate != self.run.candidate:
            return self.base.candidate, self.run.candidate
        if self.base.day != self.run.day:
            return f"{self.base.candidate}@{self.base.day}", f"{self.run.candidate}@{self.run.day}"
        return self.base.run_id, self.run.run_id

    @property
    def conclusion(self) -> str:
        whole, (base, name) = self.whole, self.names
        claim = (
            "is not shown to differ from"
            if self.verdict == "unclear"
            else f"is {self.verdict} than"
        )
        unresolved = f", with {count(whole.unresolved, 'trial')} unresolved" * bool(
            whole.unresolved
        )
        traffic = ""
        if self.traffic and self.run.has_repeats:
            change = self.traffic.change
            traffic = f" By traffic it is {change} points ({change.interval()})."
        return (
            f"{name} {claim} {base}: {whole.change} points "
            f"({whole.change.interval()}, p {p_text(whole.p_value)}), fixing "
            f"{amount(whole.fixed)} and breaking {amount(whole.broken)} of "
            f"{count(whole.n, 'case')}{unresolved}.{traffic}"
        )

    def row(self) -> dict[str, Any]:
        """As the comparisons view has it."""
        own = ("run_id", "suite", "day", "dataset_version", "split", "candidate")
        both = ("cost_usd", "latency_ms")
        return (
            {name: getattr(self.run, name) for name in (*own, *both)}
            | {f"base_{name}": getattr(self.base, name) for name in ("run_id", *both)}
            | {"baseline": self.base.candidate, "left_out": self.left_out}
            | self.whole.summary()
            | (self.traffic.summary() if self.traffic else NO_TRAFFIC)
            | {"n_compared": self.n_compared, "verdict": self.verdict}
            | {"conclusion": self.conclusion}
        )


def compare_runs(
    store: Store,
    base: RunResult,
    runs: Sequence[RunResult],
    *,
    in_full: bool = False,
    alpha: float = ALPHA,
) -> list[Comparison]:
    """`in_full` adds metrics and slices. A held-out comparison is never sliced."""
    sliced = in_full and base.split == "dev"
    of_base = read_tallies(store, base, sliced=sliced)
    found = [
        compare(base, of_base, run, read_tallies(store, run, sliced=sliced), alpha / len(runs))
        for run in runs
    ]
    if in_full:
        found = [
            replace(c, metrics=metric_differences(store, base, c.run, c.paired)) for c in found
        ]
    return [
        replace(one, whole=replace(one.whole, p_value=p_value), n_compared=len(runs), alpha=alpha)
        for one, p_value in zip(
            [_by_metadata(store, one) for one in found] if sliced else found,
            holm([one.whole.p_value for one in found]),
            strict=True,
        )
    ]


def _by_metadata(store: Store, one: Comparison) -> Comparison:
    own, rows = metadata_slices(store, one.run, one.paired.other.text("case_id"))
    slices = {key: difference(one.paired.take(places)) for key, (places, _) in own.items()}
    weighed = {
        key: by_traffic(one.paired.take(places), rows=n) for key, (places, n) in rows.items()
    }
    return replace(
        one,
        slices=one.slices | {key: part for key, part in slices.items() if part},
        slices_by_traffic={key: part for key, part in weighed.items() if part},
    )


def compare(
    base: RunResult, of_base: Tallies, run: RunResult, of_run: Tallies, alpha: float = ALPHA
) -> Comparison:
    if base.checks_fingerprint != run.checks_fingerprint:
        older = min(base, run, key=lambda one: one.run_id)
        raise InputError(
            f"{base.candidate} on {base.day} and {run.candidate} on {run.day} were graded by "
            f"different checks. Regrade the older with: regua backfill {run.suite} "
            f"--from {older.day} --to {older.day} --candidate {older.candidate}"
        )
    paired = pair(of_base[ALL], of_run[ALL])
    if not (whole := difference(paired, alpha)):
        raise IncompleteError(
            f"{base.dataset_version} and {run.dataset_version} have no unchanged case in common."
        )
    shared = (key for key in of_run if key != ALL and key in of_base and run.split == "dev")
    slices = {key: difference(pair(of_base[key], of_run[key])) for key in shared}
    ids = (Cases.of(side[ALL]).text("case_id") for side in (of_base, of_run))
    left_out = len(pa.chunked_array(ids).unique()) - len(paired)
    parts = {key: part for key, part in slices.items() if part}
    return Comparison(base, run, whole, parts, paired, left_out, traffic=by_traffic(paired, alpha))


def flips_of(comparison: Comparison) -> list[dict[str, Any]]:
    """The cases that flipped however their unresolved trials turn out, without their text. The
    broken ones come first, and then those with the largest share of the traffic."""
    base, other = comparison.paired.base, comparison.paired.other
    total, rows = int(other.traffic.sum()), []
    for change, is_so in (
        ("broken", other.at_most * base.n < base.passed * other.n),
        ("fixed", other.passed * base.n > base.at_most * other.n),
    ):
        own = other.take(is_so)
        own = own.take(np.argsort(-own.traffic, kind="stable"))
        rows += [
            {"case_id": case, "change": change, "traffic_share": n / total if total else None}
            for case, n in zip(own, own.traffic.tolist(), strict=True)
        ]
    return rows


def flipped_cases(store: Store, comparison: Comparison) -> list[dict[str, Any]]:
    """`flips_of`, each with its text and why the worse run failed. Held-out ones are not told."""
    flips = flips_of(comparison)
    told = {
        row["case_id"]: row
        for change, run in (("broken", comparison.run), ("fixed", comparison.base))
        for row in failures(store, run, [f["case_id"] for f in flips if f["change"] == change])
    }
    return [told[flip["case_id"]] | flip for flip in flips if flip["case_id"] in told]


def with_traffic(rows: list[dict[str, Any]], tallies: Mapping[str, Tally]) -> list[dict[str, Any]]:
    """Each case's share of the traffic of all these, the largest first."""
    total = int(Cases.of(tallies).traffic.sum())
    for row in rows:
        row["traffic_share"] = tallies[row["case_id"]].traffic / total if total else None
    return sorted(rows, key=lambda row: -(row["traffic_share"] or 0))


def failures(
    store: Store, run: RunResult, case_ids: Sequence[str], check: str | None = None
) -> list[dict[str, Any]]:
    """These dev cases' text, and a reason that each failed for."""
    if run.split != "dev" or not case_ids:
        return []
    with store.sql(
        scores=store.select(SCORES, run.suite, heldout=False, run_id=run.run_id),
        cases=store.select(CASES, run.suite, heldout=False, dataset_version=run.dataset_version),
    ) as database:
        query = """
            SELECT case_id, input, expected, min(check_name) AS check_name,
                   arg_min(reason, (check_name, trial)) AS reason
            FROM scores JOIN cases USING (case_id)
            WHERE status = 'fail' AND case_id IN (SELECT unnest($1))
                AND check_name = coalesce($2, check_name)
            GROUP BY ALL ORDER BY case_id"""
        rows: list[dict[str, Any]] = (
            database.sql(query, params=[list(case_ids), check]).to_arrow_table().to_pylist()
        )
    return rows
