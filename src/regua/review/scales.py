"""Measures a scaled judge against people's scores."""

from statistics import fmean, median
from typing import Any

from regua.calls.cache import open_call_cache
from regua.common import clock
from regua.common.errors import IncompleteError, InputError
from regua.common.progress import Progress
from regua.evaluation.preflight import prepare_helper
from regua.kinds.metrics.judge import ScaledJudge
from regua.review.calibrate import Calibration, agreement
from regua.review.labels import Gathering, Labelled
from regua.stats.agreement import weighted_kappa
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS
from regua.suite.model import Suite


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
    pairs = [(a, median(a.votes), own[0]) for a, own in zip(labelled, readings, strict=True) if own]
    if not pairs:
        raise IncompleteError(f"None of the {len(labelled):,} scored answers can measure {name}.")
    ends = min(judge.scale), max(judge.scale)
    given = [
        max(ends, key=lambda end: abs(end - score)) if read.value is None else read.value
        for _, score, read in pairs
    ]
    gaps = [read.value - score for _, score, read in pairs if read.value is not None]
    labellers = agreement(labelled, weighted_kappa)
    row: dict[str, Any] = dict.fromkeys(CALIBRATIONS.schema.names) | {
        "suite": suite.name,
        "check_name": name,
        "verdict_fingerprint": judge.verdict_fingerprint(),
        "calibrated_at": clock.now(),
        "n_scored": len(pairs),
        "errors": len(pairs) - len(gaps),
        "kappa": weighted_kappa([score for _, score, _ in pairs], given),
        "same_score": gaps.count(0) / len(pairs),
        "mean_error": fmean(gaps) if gaps else None,
        "n_not_applicable": len(labelled) - len(pairs),
        "labeller_kappa": max(labellers, key=lambda pair: pair["n"])["kappa"]
        if labellers
        else None,
    }
    row["trusted"] = suite.calibration.shortfall(row) is None
    with store.transaction() as transaction:
        fingerprint = row["verdict_fingerprint"]
        transaction.write(CALIBRATIONS, suite.name, [row], verdict_fingerprint=fingerprint)
    apart = sorted(zip(pairs, given, strict=True), key=lambda both: -abs(both[0][1] - both[1]))
    disagreements = [
        {"place": answer.place, "input": answer.trial.input, "output": answer.trial.output}
        | {"label": f"{score:g}", "status": "error" if read.value is None else f"{read.value:g}"}
        | {"reason": read.reason}
        for (answer, score, read), _ in apart
        if read.value != score
    ]
    return Calibration(row, labellers, disagreements)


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
