"""Measures a scaled judge against people's scores."""

from statistics import fmean, median
from typing import Any

from regua.calls.cache import open_call_cache
from regua.common.errors import IncompleteError, InputError
from regua.common.progress import Progress
from regua.evaluation.preflight import prepare_helper
from regua.kinds.metrics.judge import ScaledJudge
from regua.review.calibration import (
    Calibration,
    Halves,
    Judged,
    agreement,
    previous_calibration,
    record,
)
from regua.review.labels import Gathering, Labelled
from regua.stats.agreement import weighted_kappa
from regua.store.store import Store
from regua.suite.model import Suite

_NO_SCORE = "error"


def calibrate_scale(store: Store, suite: Suite, name: str, progress: Progress) -> Calibration:
    """An answer's score is the median of people's. Where the judge gives none, it counts as being
    as far from that as the scale allows."""
    if not isinstance(judge := suite.metrics[name], ScaledJudge):
        raise InputError(f"{name} is no judge, so there is nothing to calibrate.")
    prepare_helper(suite, f"Metric {name}", judge.judge, [])
    labelled = _scored(store, suite, name, judge)
    with open_call_cache(store, suite, progress) as cache:
        readings = cache.settle(
            lambda asker: [judge.measure(a.trial, ask=asker(name, a.case_id)) for a in labelled]
        )
    judged = [
        Judged(answer, f"{median(answer.votes):g}", _shown(own[0].value), own[0].reason)
        for answer, own in zip(labelled, readings, strict=True)
        if own
    ]

    def given(one: Judged) -> float:
        worst = max(min(judge.scale), max(judge.scale), key=lambda end: abs(end - float(one.label)))
        return worst if one.status == _NO_SCORE else float(one.status)

    judged.sort(key=lambda one: -abs(given(one) - float(one.label)))
    previous = previous_calibration(store, suite, name, judge.verdict_fingerprint())
    halves = Halves(suite, previous, judged)
    if not (own := halves.certifying):
        raise IncompleteError(f"None of the {len(labelled):,} scored answers can measure {name}.")
    gaps = [given(one) - float(one.label) for one in own if one.status != _NO_SCORE]
    figures = {
        "n_scored": len(own),
        "errors": len(own) - len(gaps),
        "kappa": weighted_kappa([float(one.label) for one in own], [*map(given, own)]),
        "same_score": gaps.count(0) / len(own),
        "mean_error": fmean(gaps) if gaps else None,
        "n_not_applicable": len(labelled) - len(judged),
    }
    return record(store, suite, name, judge, figures, halves, agreement(labelled, weighted_kappa))


def _shown(score: float | None) -> str:
    return _NO_SCORE if score is None else f"{score:g}"


def _scored(store: Store, suite: Suite, name: str, judge: ScaledJudge) -> list[Labelled]:
    def point(label: Any, place: str) -> int:
        if (found := judge.point(label)) is None:
            ends = f"{min(judge.scale)} to {max(judge.scale)}"
            raise InputError(f"{place}: a score must be a whole number from {ends}.")
        return found

    gathering = Gathering(store, suite)
    if judge.labels:
        gathering.add_file(judge.labels, point)
    if not gathering.answers:
        raise InputError(
            f"There are no scores for {name}. Give it labels: {{file: …}} with the columns input, "
            "output and label, where a label is a person's score."
        )
    return list(gathering.answers.values())
