"""Measures a check against people's labels."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from regua.calls.cache import Asker, open_call_cache
from regua.common.errors import IncompleteError, InputError
from regua.common.progress import Progress
from regua.common.values import as_text, from_json, to_json
from regua.evaluation.preflight import preflight
from regua.ingest.feedback.keys import fold
from regua.ingest.versions.published import StoredCases, resolve_version
from regua.kinds.checks.base import Check, Status, Verdict
from regua.kinds.checks.judge import Judge
from regua.review.calibration import (
    Calibration,
    Halves,
    Judged,
    agreement,
    previous_calibration,
    record,
)
from regua.review.labels import Labelled, gather_labels
from regua.stats.agreement import Confusion, length_bias
from regua.stats.rates import clustered_rate
from regua.store.store import Store
from regua.suite.model import Suite

_VERDICTS = ("pass", "fail")


def calibrate(store: Store, suite: Suite, name: str, progress: Progress) -> Calibration:
    check = suite.check(name)
    preflight(suite.changed(checks={name: check}, case_checks={}, metrics={}), [])
    labelled = gather_labels(store, suite, check)
    if not labelled:
        raise InputError(
            f"There are no labels for {name}. Give it labels: {{file: …}} with the columns input, "
            "output and label, or review some answers in: regua view"
        )
    unseen = [answer for answer in labelled if not _is_an_example(check, answer)]
    settled = [answer for answer in unseen if answer.is_good is not None]
    fallback = check if name in suite.checks else None
    graders = {} if fallback else _uses_of(store, suite, name)

    def grade(answer: Labelled, asker: Asker) -> Verdict | None:
        grader = graders.get(answer.case_id, fallback)
        return grader.grade(answer.trial, ask=asker(name, answer.case_id)) if grader else None

    with open_call_cache(store, suite, progress) as cache:
        verdicts = cache.settle(lambda asker: [grade(answer, asker) for answer in settled])
    judged = [
        Judged(answer, "pass" if answer.is_good else "fail", v.status.value, v.explanation)
        for answer, v in zip(settled, verdicts, strict=True)
        if v
    ]
    judged.sort(key=lambda one: list(Status).index(Status(one.status)))
    examples = [answer for answer in labelled if _is_an_example(check, answer)]
    previous = previous_calibration(store, suite, name, check.verdict_fingerprint())
    halves = Halves(suite, previous, judged, _VERDICTS, examples)
    if not halves.certifying:
        why = " Those that the review queue chose for failing do not count." * bool(halves.n_picked)
        raise IncompleteError(
            f"None of the {len(labelled):,} labelled answers can measure {name}.{why}"
        )
    figures = _measure(halves.certifying) | _length_bias(judged)
    figures |= {"n_examples": len(examples), "n_tied": len(unseen) - len(settled)}
    figures["n_not_applicable"] = len(settled) - len(judged)
    labellers = agreement(labelled, lambda one, other: Confusion.of(one, other).kappa)
    return record(store, suite, name, check, figures, halves, labellers)


def _uses_of(store: Store, suite: Suite, name: str) -> dict[str, Check]:
    """One of `case_checks` grades each dev case as that case's first use of it sets it up."""

    def uses(checks: Any) -> Iterator[Any]:
        for check in checks:
            yield from [check] if check.get("use") == name else uses(check.get("checks", []))

    cases = StoredCases(store, suite, resolve_version(store, suite.name), "dev").rows("checks")
    found = ((case, next(uses(from_json(case["checks"] or "{}").values()), None)) for case in cases)
    return {
        case["case_id"]: suite.own_checks(case | {"checks": to_json({name: use})})[name]
        for case, use in found
        if use
    }


def _is_an_example(check: Check, answer: Labelled) -> bool:
    """A judge that has been shown the verdict proves nothing by repeating it."""

    def same(one: Any, other: Any) -> bool:
        return fold(as_text(one)) == fold(as_text(other))

    return isinstance(check, Judge) and any(
        same(shot.output, answer.trial.output)
        and (shot.input is None or same(shot.input, answer.trial.input))
        for shot in check.examples
    )


def _measure(judged: list[Judged]) -> dict[str, Any]:
    decided = [one for one in judged if one.status in _VERDICTS]
    confusion = Confusion.of(*_passes(decided))
    row = asdict(confusion) | {"errors": len(judged) - len(decided), "kappa": confusion.kappa}
    for rate, kind, label in (("good_passed", "n_good", "pass"), ("bad_caught", "n_bad", "fail")):
        # Answers to one question are judged alike, so each question is a cluster.
        own = [one for one in decided if one.label == label]
        cases = [one.answer.case_id for one in own]
        share, interval = clustered_rate([one.status == label for one in own], cases)
        row |= {rate: share, f"{rate}_low": interval.low, f"{rate}_high": interval.high}
        row[kind] = sum(one.label == label for one in judged)
    return row


def _length_bias(judged: list[Judged]) -> dict[str, Any]:
    decided = [one for one in judged if one.status in _VERDICTS]
    bias = length_bias(*_passes(decided), [len(one.answer.trial.output or "") for one in decided])
    return dict(zip(("length_correlation", "length_p"), bias or (None, None), strict=True))


def _passes(decided: list[Judged]) -> tuple[list[bool], list[bool]]:
    """People's, and the check's."""
    return [one.label == "pass" for one in decided], [one.status == "pass" for one in decided]
