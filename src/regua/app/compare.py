"""Compares the runs that a person names, with all that is told of each comparison."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from regua.analysis.compare import Comparison, compare_runs, flipped_cases
from regua.analysis.gap import Gap, gap_of
from regua.app.heldout import log_look, require_allowance
from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.evaluation.results.finished import find_run
from regua.evaluation.results.regrade import regraded
from regua.store.store import Store
from regua.suite.model import Suite


@dataclass(frozen=True)
class NamedComparison:
    comparison: Comparison
    flipped: list[dict[str, Any]]
    gap: Gap | None

    def row(self) -> dict[str, Any]:
        slices = [
            {"dimension": dimension, "value": value} | part.summary()
            for (dimension, value), part in self.comparison.slices.items()
        ]
        more = {"slices": slices, "flipped": self.flipped, "gap": self.gap and asdict(self.gap)}
        return self.comparison.row() | more


def compare_named(
    store: Store,
    suite: Suite,
    base: str,
    names: Sequence[str],
    *,
    heldout: bool,
    reason: str | None,
) -> list[NamedComparison]:
    split = "heldout" if heldout else "dev"
    first, *runs = (find_run(store, suite, name, split) for name in (base, *names))
    if len({first, *runs}) <= len(runs):
        raise InputError("Two of those name the same run. For an earlier one, write CANDIDATE@DAY.")
    if heldout:
        require_allowance(store, suite, reason)
    if len({run.checks_fingerprint for run in (first, *runs)}) > 1 and any(
        suite.is_graded_by_older_release(run.checks_fingerprint) for run in (first, *runs)
    ):
        first, *runs = (regraded(store, suite, run, Progress()) for run in (first, *runs))
    compared = compare_runs(store, first, runs, sliced=True)
    if heldout:
        log_look(store, suite, "compare", f"{', '.join(names)} against {base}", reason)
    return [
        NamedComparison(one, flipped_cases(store, one), gap_of(store, one.run)) for one in compared
    ]
