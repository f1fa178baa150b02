"""Compares the runs that a person names, with all that is told of each comparison."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from regua.analysis.compare import Comparison, compare_runs, flipped_cases
from regua.analysis.difference import NO_TRAFFIC
from regua.analysis.gap import Gap, gap_of
from regua.app.heldout import log_look, require_allowance
from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.evaluation.changes import SettingsDiff, settings_diff
from regua.evaluation.results.finished import RunResult, current_runs, find_run, newest
from regua.evaluation.results.regrade import regraded
from regua.evaluation.results.slices import is_metadata
from regua.store.store import Store
from regua.suite.model import Suite


@dataclass(frozen=True)
class NamedComparison:
    comparison: Comparison
    flipped: list[dict[str, Any]]
    gap: Gap | None
    settings: SettingsDiff

    def row(self) -> dict[str, Any]:
        one = self.comparison
        keys = [*(key for key in one.slices if not is_metadata(key[0])), *one.metadata_slices]
        no_cases = dict.fromkeys(one.whole.summary()) | {"n": 0}
        slices = [
            {"dimension": key[0], "value": key[1], "stands_out": one.stands_out(key)}
            | (one.slices[key].summary() if key in one.slices else no_cases)
            | (part.summary() if (part := one.slices_by_traffic.get(key)) else NO_TRAFFIC)
            for key in keys
        ]
        more: dict[str, Any] = {
            "slices": slices,
            "flipped": self.flipped,
            "gap": self.gap and asdict(self.gap),
        }
        more["metrics"] = [metric.summary() for metric in one.metrics]
        return self.comparison.row() | self.settings.summary() | more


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
        raise InputError(
            "Two of those name the same run. For an earlier one, write CANDIDATE~1 or "
            "CANDIDATE@DAY."
        )
    if heldout:
        require_allowance(store, suite, reason)
    if len({run.checks_fingerprint for run in (first, *runs)}) > 1 and any(
        suite.is_graded_by_older_release(run.checks_fingerprint) or _has_been_edited(store, run)
        for run in (first, *runs)
    ):
        first, *runs = (regraded(store, suite, run, Progress()) for run in (first, *runs))
    compared = compare_runs(store, first, runs, in_full=True)
    if heldout:
        log_look(store, suite, "compare", f"{', '.join(names)} against {base}", reason)
    return [
        NamedComparison(
            replace(one, asked_as=(base, name)),
            flipped_cases(store, one),
            gap_of(store, one.run),
            settings_diff(store, one.base, one.run),
        )
        for name, one in zip(names, compared, strict=True)
    ]


def _has_been_edited(store: Store, run: RunResult) -> bool:
    """A backfill would then ask the candidate as it is now, and not grade this run again."""
    latest = newest(current_runs(store, run.suite, run.split, candidate=run.candidate))
    return bool(latest and latest.candidate_fingerprint != run.candidate_fingerprint)
