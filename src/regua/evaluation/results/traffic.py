"""A run's rates by traffic: each case counts as often as production was asked it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regua.ingest.versions.weights import weights_of
from regua.stats.rates import wilson
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import WEIGHTS
from regua.store.tables.runs import TRIALS

NO_TRAFFIC = dict.fromkeys(["traffic_rate", "traffic_rate_max", "traffic_low", "traffic_high"])
NO_TRAFFIC["traffic_rows"] = None


@dataclass(frozen=True)
class Traffic:
    weights: pa.Table
    keys: dict[str, Any] | None
    """What a run keeps of where they came from. None if its version has no weights."""

    @property
    def columns(self) -> tuple[pa.Array, Any]:
        """The cases, and each one's rows."""
        return self.weights["case_id"].combine_chunks(), self.weights["n_rows"].to_numpy()

    def of(self, case_id: str) -> int | None:
        return self._by_case.get(case_id, 0) if self.keys else None

    @cached_property
    def _by_case(self) -> dict[str, int]:
        return dict(zip(self.columns[0].to_pylist(), self.columns[1].tolist(), strict=True))


def read_traffic(store: Store, suite: str, version: str, day: date, split: str) -> Traffic:
    if not (files := weights_of(store, suite, version, day, split)):
        return Traffic(pa.table({}), None)
    rows = files.arrow(["case_id", "dimension", "n_rows"])
    weights = rows.filter(pc.is_null(rows["dimension"]))
    keys = files.files[0].keys
    return Traffic(weights, {name: keys[name] for name in ("stamp", "n_rows_in_all", "filtered")})


def weights_used(store: Store, suite: str, run_id: str) -> Selection:
    """Those that a graded run took, whatever has arrived since."""
    [trials] = store.select(TRIALS, suite, run_id=run_id).files
    version, stamp = trials.keys["dataset_version"], (trials.keys.get("weights") or {}).get("stamp")
    files = store.select(WEIGHTS, suite, heldout=trials.heldout, dataset_version=version)
    return files.where(lambda file: file.keys["stamp"] == stamp).last()


def traffic_rate(rows: float, squares: float, passed: float, at_most: float) -> dict[str, Any]:
    """From sums over families: of their rows, of the squares of those, and of the rows that pass.

    One answer stands for all the rows of a family, so the sample is far smaller than `rows`.
    """
    if not rows:
        return dict(NO_TRAFFIC)
    size, least, most = rows * rows / squares, min(passed / rows, 1), min(at_most / rows, 1)
    return {
        "traffic_rate": least,
        "traffic_rate_max": most,
        "traffic_low": wilson(least, size).low,
        "traffic_high": wilson(most, size).high,
        "traffic_rows": round(rows),
    }
