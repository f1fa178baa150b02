"""The groups of dev cases that account for a run's failures, or for what it broke."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from regua.analysis.explain.features import read_features
from regua.common.figures import Rate
from regua.evaluation.results.dev_runs import open_runs
from regua.evaluation.results.finished import RunResult
from regua.stats.groups import FEWEST_CASES, FEWEST_FAILURES, NO_GROUP, find_groups
from regua.stats.rates import rate_interval
from regua.store.store import Store
from regua.store.tables.runs import TRIALS

MOST_GROUPS = 10

_TALLIES = """
    SELECT case_id, case_hash, count_if(status IN ('pass', 'fail')) AS n,
           count_if(status = 'fail') / nullif(n, 0) AS failed,
           min(trial) FILTER (status = 'fail') AS failed_trial
    FROM {} GROUP BY case_id, case_hash"""
# Only a case that the baseline passes can be broken.
_AGAINST = f"""
    SELECT own.* REPLACE (if(own.n * base.n = 0, NULL, greatest(own.failed - base.failed, 0))
                          AS failed)
    FROM ({_TALLIES.format("trials")}) own JOIN ({_TALLIES.format("base")}) base
        USING (case_id, case_hash)
    WHERE coalesce(base.failed, 0) < 1"""
_KNOWN = """
    CREATE TABLE known AS
    SELECT row_number() OVER (ORDER BY case_id) - 1 AS place,
           dense_rank() OVER (ORDER BY family_id) - 1 AS family, case_id, failed, failed_trial,
           input, context, expected, expected_is_json, metadata, origin, attachments
    FROM tallies JOIN cases USING (case_id) WHERE failed IS NOT NULL AND input IS NOT NULL"""


@dataclass(frozen=True)
class Part:
    """Some of the cases, and their failures."""

    n_cases: int
    failed: int
    """The cases with a failed trial."""
    rate: float | None
    """The share of trials that fail."""
    ci_low: float
    ci_high: float
    case_ids: list[str]
    """The failing cases: one of each family, and then the others."""

    @property
    def failure_rate(self) -> Rate:
        return Rate(self.rate or 0, self.rate or 0, self.ci_low, self.ci_high)

    @property
    def rate_text(self) -> str:
        return self.failure_rate.with_interval() if self.n_cases else "–"


@dataclass(frozen=True)
class Group(Part):
    description: str
    share: float
    """Of all the failing cases."""
    p_value: float


@dataclass(frozen=True)
class Grouped:
    groups: list[Group]
    """The strongest first. A case is in the first that it fits."""
    rest: Part
    """The cases that are in no group."""
    has_more: bool
    unresolved: int
    """Cases that are left out, since no trial of theirs passed or failed."""

    @property
    def n_cases(self) -> int:
        return sum(part.n_cases for part in (*self.groups, self.rest))

    @property
    def failed(self) -> int:
        return sum(part.failed for part in (*self.groups, self.rest))


@contextmanager
def open_failures(
    store: Store, run: RunResult, base: RunResult | None = None, most: int | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database of a dev run, whose `known` has each case that could fail, and whether it did."""
    others = (
        {"base": store.select(TRIALS, run.suite, heldout=False, run_id=base.run_id)} if base else {}
    )
    with open_runs(store, run.suite, run.dataset_version, [run], **others) as database:
        tallies = _AGAINST if base else _TALLIES.format("trials")
        few = f"ORDER BY case_id LIMIT {most}" if most else ""  # An id is a hash.
        database.execute(f"CREATE TABLE tallies AS {tallies} {few}; {_KNOWN}")
        yield database


def group_failures(database: duckdb.DuckDBPyConnection) -> Grouped:
    cases = database.sql(
        "SELECT case_id, family, failed FROM known ORDER BY place"
    ).to_arrow_table()
    failed, family = cases["failed"].to_numpy(), cases["family"].to_numpy()
    [(unresolved,)] = database.sql("SELECT count(*) FROM tallies WHERE failed IS NULL").fetchall()
    if failed.sum() < FEWEST_FAILURES or len(failed) <= FEWEST_CASES:
        return Grouped([], Part(**_figures(cases)), False, unresolved)
    features = read_features(database)
    found = find_groups(
        failed, family, features.case, features.feature, features.ladders, MOST_GROUPS
    )
    groups = []
    for n, (feature, p_value) in enumerate(zip(found.features, found.p_values, strict=True)):
        own = _figures(cases.filter(found.group == n))
        own |= {"description": features.describe(feature), "p_value": p_value}
        groups.append(Group(**own, share=own["failed"] / int(np.count_nonzero(failed))))
    rest = Part(**_figures(cases.filter(found.group == NO_GROUP)))
    return Grouped(groups, rest, found.has_more, unresolved)


def _figures(cases: pa.Table) -> dict[str, Any]:
    failed = cases["failed"].to_numpy()
    family = np.unique(cases["family"].to_numpy(), return_inverse=True)[1]
    interval = rate_interval(np.bincount(family, failed), np.bincount(family))
    failing = np.flatnonzero(failed)
    firsts = np.sort(failing[np.unique(family[failing], return_index=True)[1]])
    order = np.concatenate([firsts, np.setdiff1d(failing, firsts)])
    return {
        "n_cases": len(failed),
        "failed": len(failing),
        "rate": float(failed.mean()) if len(failed) else None,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "case_ids": cases["case_id"].take(order).to_pylist(),
    }
