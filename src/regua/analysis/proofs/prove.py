"""Shows that each check passes a right answer and fails a wrong one."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from regua.analysis.proofs.probes import (
    Probe,
    commonest_answer,
    examples,
    mutations,
    read_probes,
    trivial_answers,
)
from regua.calls.cache import CallCache, open_call_cache
from regua.common import clock
from regua.common.errors import IncompleteError
from regua.common.progress import Progress
from regua.common.wording import percent
from regua.evaluation.preflight import preflight, prepare_environment
from regua.evaluation.scores.trials import GradingItem, grade_all
from regua.ingest.versions.published import StoredCases, resolve_version
from regua.kinds.checks.base import Check, Status, Verdict
from regua.kinds.checks.per_case import with_per_case
from regua.stats.rates import clustered_rate
from regua.store.store import Store
from regua.store.tables.decisions import PROOFS
from regua.suite.model import Suite

_ONE_SIDED = 0.9


@dataclass(frozen=True)
class CheckProof:
    check_name: str
    check_fingerprint: str
    n_references: int
    references_failed: int
    failed_on: list[str]
    missed: list[str]
    """Its `fails_on` examples that it did not fail."""

    @property
    def holds(self) -> bool:
        return bool(self.failed_on) and not self.missed and not self.references_failed


@dataclass(frozen=True)
class Proof:
    """What trying one check on right and wrong answers showed."""

    suite: str
    dataset_version: str
    n_cases: int
    n_references: int
    checks: list[CheckProof]
    rejected_references: list[dict[str, Any]]
    trivial: list[dict[str, Any]]
    warnings: list[str]

    @property
    def holds(self) -> bool:
        idlers_fail = not any(row["passed_without_acting"] for row in self.trivial)
        return idlers_fail and all(check.holds for check in self.checks)

    def summary(self) -> dict[str, Any]:
        checks = [asdict(check) | {"holds": check.holds} for check in self.checks]
        return asdict(self) | {"holds": self.holds, "checks": checks}


def prove(store: Store, suite: Suite, progress: Progress) -> Proof:
    """On the dev split of the latest version. What failed is recorded, for the gate."""
    preflight(suite, [])
    prepare_environment(suite)
    version = resolve_version(store, suite.name)
    probes = read_probes(suite, StoredCases(store, suite, version, "dev"))
    if not (probes and (suite.checks or any(probe.per_case for probe in probes))):
        raise IncompleteError(
            f"{suite.name} has no {'checks' if probes else 'dev cases'} to prove."
        )
    right = [probe for probe in probes if probe.has_reference]
    with open_call_cache(store, suite, progress) as cache:
        graded = [each for _, each in grade_all(suite.checks, [p.item() for p in right], cache)]
        checks = [_prove(n, check, probes, graded, cache) for n, check in suite.checks.items()]
        checks += _prove_per_case(suite, probes, graded, cache)
        trivial = [_rate(suite, *each, probes, cache) for each in trivial_answers(probes).items()]
    rejected = [
        {"case_id": probe.case_id, "check_name": name, **asdict(verdict)}
        for probe, verdicts in zip(right, graded, strict=True)
        for name, verdict in verdicts.items()
        if verdict.status != Status.PASS
    ]
    rows = [asdict(check) | {"holds": check.holds, "proved_at": clock.now()} for check in checks]
    with store.transaction() as transaction:
        seen = [check.check_fingerprint for check in checks if check.failed_on]
        transaction.write(PROOFS, suite.name, rows, dataset_version=version, seen_to_fail=seen)
    warnings = _warnings(probes, trivial)
    return Proof(suite.name, version, len(probes), len(right), checks, rejected, trivial, warnings)


def _prove(
    name: str,
    check: Check,
    probes: list[Probe],
    references: list[dict[str, Verdict]],
    cache: CallCache,
) -> CheckProof:
    def goes_red(items: list[GradingItem]) -> bool:
        """The first is tried alone, since it is usually enough and a judge is paid for each."""
        batches = (grade_all({name: check}, batch, cache) for batch in (items[:1], items[1:]))
        return any(verdict.status == Status.FAIL for batch in batches for verdict, _ in batch)

    own = {label: goes_red(items) for label, items in examples(check, probes)}
    made = {label: goes_red(items) for label, items in mutations(check, probes)}
    statuses = [verdicts[name].status for verdicts in references if name in verdicts]
    return CheckProof(
        check_name=name,
        check_fingerprint=check.fingerprint(),
        n_references=len(statuses),
        references_failed=len(statuses) - statuses.count(Status.PASS),
        failed_on=[label for label, is_red in (own | made).items() if is_red],
        missed=[label for label, is_red in own.items() if not is_red],
    )


def _prove_per_case(
    suite: Suite, probes: list[Probe], references: list[dict[str, Verdict]], cache: CallCache
) -> list[CheckProof]:
    """By name. Each case's own must fail on that case, and those that do not are `missed`."""
    each = defaultdict(list)
    for probe in probes:
        for name, check in with_per_case(suite.checks, probe.per_case).items():
            if name not in suite.checks:
                each[name].append((probe.case_id, _prove(name, check, [probe], [], cache)))
    proofs = []
    for name, own in each.items():
        statuses = [verdicts[name].status for verdicts in references if name in verdicts]
        failed_on = list(dict.fromkeys(label for _, proof in own for label in proof.failed_on))
        missed = [f"case {case_id}" for case_id, proof in own if not proof.holds]
        failed = len(statuses) - statuses.count(Status.PASS)
        proofs.append(CheckProof(name, "", len(statuses), failed, failed_on, missed))
    return proofs


def _rate(
    suite: Suite, name: str, items: list[GradingItem], probes: list[Probe], cache: CallCache
) -> dict[str, Any]:
    """A judge is spared the answers that code has already failed."""
    by_code = grade_all({n: c for n, c in suite.checks.items() if not c.models}, items, None)
    left = [n for n, (verdict, _) in enumerate(by_code) if verdict.status != Status.FAIL]
    whole = zip(left, grade_all(suite.checks, [items[n] for n in left], cache), strict=True)
    passed = {n for n, (verdict, _) in whole if verdict.status == Status.PASS}
    passes, families = [n in passed for n in range(len(items))], [p.family_id for p in probes]
    rate, interval = clustered_rate(passes, families)
    idle = [probes[n].case_id for n in sorted(passed) if probes[n].needs_action]
    figures = {"pass_rate": rate, "ci_low": interval.low, "ci_high": interval.high}
    return {"candidate": name, **figures, "passed_without_acting": idle}


def _warnings(probes: list[Probe], trivial: list[dict[str, Any]]) -> list[str]:
    warnings, n_references = [], sum(probe.has_reference for probe in probes)
    if not n_references:
        warnings.append("No case has a reference answer, so no check was seen to pass a right one.")
    elif probes[0].idle:
        if not 0 < sum(probe.needs_action for probe in probes) < n_references:
            warnings.append("Every task needs an action, or none does, so only one side is tested.")
    elif n_references > 1 and (share := commonest_answer(probes)[1] / n_references) >= _ONE_SIDED:
        warnings.append(
            f"{percent(share, 0)} of the cases have the same answer, so only one side of the "
            "behaviour is tested. Add cases where that answer is wrong."
        )
    for row in trivial:
        if row["candidate"] != "commonest label" and row["pass_rate"] >= _ONE_SIDED:
            warnings.append(
                f"“{row['candidate']}” passes {percent(row['pass_rate'], 0)} of cases, "
                "so only one side of the behaviour is tested. Add a check for what must be said."
            )
    return warnings
