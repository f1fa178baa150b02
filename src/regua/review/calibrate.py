"""Measures a check against people's labels."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

from regua.calls.cache import Asker, open_call_cache
from regua.common import clock
from regua.common.errors import IncompleteError, InputError
from regua.common.progress import Progress
from regua.common.values import as_text, from_json, to_json
from regua.evaluation.preflight import preflight
from regua.ingest.feedback.keys import fold
from regua.ingest.versions.published import StoredCases, resolve_version
from regua.kinds.checks.base import Check, Status, Verdict
from regua.kinds.checks.judge import Judge
from regua.review.labels import Labelled, gather_labels
from regua.stats.agreement import Confusion, length_bias
from regua.stats.rates import clustered_rate
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS
from regua.suite.model import Suite

Graded = list[tuple[Labelled, Verdict]]


@dataclass(frozen=True)
class Calibration:
    row: dict[str, Any]
    """Of `calibrations`."""
    labellers: list[dict[str, Any]]
    disagreements: list[dict[str, Any]]
    """Where the check and the people differ, and then where it gave no verdict."""

    @property
    def n_labels(self) -> int:
        return int(self.row.get("n_scored") or self.row["n_good"] + self.row["n_bad"])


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
    graded = [
        (answer, verdict) for answer, verdict in zip(settled, verdicts, strict=True) if verdict
    ]
    if not graded:
        raise IncompleteError(f"None of the {len(labelled):,} labelled answers can measure {name}.")
    labellers = agreement(labelled, lambda one, other: Confusion.of(one, other).kappa)
    weighed = [(pair["kappa"], pair["n"]) for pair in labellers if pair["kappa"] is not None]
    row = _measure(graded) | {
        "suite": suite.name,
        "check_name": name,
        "verdict_fingerprint": check.verdict_fingerprint(),
        "calibrated_at": clock.now(),
        "n_examples": len(labelled) - len(unseen),
        "n_tied": len(unseen) - len(settled),
        "n_not_applicable": len(settled) - len(graded),
        "labeller_kappa": max(weighed, key=lambda pair: pair[1])[0] if weighed else None,
    }
    row["trusted"] = suite.calibration.shortfall(row) is None
    with store.transaction() as transaction:
        transaction.write(
            CALIBRATIONS, suite.name, [row], verdict_fingerprint=check.verdict_fingerprint()
        )
    return Calibration(row, labellers, _disagreements(graded))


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


def _measure(graded: Graded) -> dict[str, Any]:
    decided = [
        (a, v.status == Status.PASS) for a, v in graded if v.status in (Status.PASS, Status.FAIL)
    ]
    truth, passed = [bool(a.is_good) for a, _ in decided], [verdict for _, verdict in decided]
    confusion = Confusion.of(truth, passed)
    row: dict[str, Any] = asdict(confusion) | {
        "errors": len(graded) - len(decided),
        "kappa": confusion.kappa,
    }
    for rate, kind, is_good in (("good_passed", "n_good", True), ("bad_caught", "n_bad", False)):
        # Answers to one question are judged alike, so each question is a cluster.
        own = [(a.case_id, verdict == is_good) for a, verdict in decided if a.is_good == is_good]
        share, interval = clustered_rate([right for _, right in own], [case for case, _ in own])
        row |= {rate: share, f"{rate}_low": interval.low, f"{rate}_high": interval.high}
        row[kind] = sum(answer.is_good == is_good for answer, _ in graded)
    bias = length_bias(truth, passed, [len(answer.trial.output or "") for answer, _ in decided])
    return row | dict(zip(("length_correlation", "length_p"), bias or (None, None), strict=True))


def agreement(
    labelled: list[Labelled], kappa_of: Callable[[Any, Any], float | None]
) -> list[dict[str, Any]]:
    pairs = []
    for one, other in combinations(sorted({name for a in labelled for name in a.by_labeller}), 2):
        votes = (answer.by_labeller for answer in labelled)
        if both := [(vote[one], vote[other]) for vote in votes if one in vote and other in vote]:
            agreed = sum(first == second for first, second in both) / len(both)
            kappa = kappa_of(*zip(*both, strict=True))
            pairs.append(
                {"labellers": [one, other], "n": len(both), "agreement": agreed, "kappa": kappa}
            )
    return pairs


def _disagreements(graded: Graded) -> list[dict[str, Any]]:
    rows = [
        {"place": answer.place, "input": answer.trial.input, "output": answer.trial.output}
        | {"label": label, "status": verdict.status, "reason": verdict.reason}
        for answer, verdict in graded
        if verdict.status != (label := "pass" if answer.is_good else "fail")
    ]
    return sorted(rows, key=lambda row: list(Status).index(row["status"]))
