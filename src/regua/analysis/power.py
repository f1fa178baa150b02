"""What a suite, as it is today, can and cannot detect."""

from dataclasses import dataclass
from statistics import median

from regua.analysis.compare import compare_runs
from regua.common.errors import InputError
from regua.common.orders import ORIGINS
from regua.evaluation.results.finished import current_runs, read_results
from regua.ingest.versions.published import StoredCases, resolve_version
from regua.stats.power import paired_size, smallest_difference, unpaired_size
from regua.store.store import Store
from regua.suite.model import Suite

_USUAL_RATE = 0.8
_USUAL_FLIPS = 0.1


@dataclass(frozen=True)
class Measured:
    """What is known of a suite's dev set. The two rates are None until it has the runs."""

    n_cases: int
    effective_size: float
    rate: float | None = None
    flips: float | None = None


@dataclass(frozen=True)
class Power:
    rate: float
    diff: float
    flips: float
    power: float
    assumed: list[str]
    unpaired: int
    paired: int
    n_cases: int | None
    effective_size: float | None
    smallest_diff: float | None


def measure(store: Store, suite: Suite) -> Measured:
    version = resolve_version(store, suite.name)
    cases = StoredCases(store, suite, version, "dev").arrow("origin", "family_id").to_pylist()
    origin = ORIGINS.first_or_none(case["origin"] for case in cases)
    families = [case["family_id"] for case in cases if case["origin"] == origin]
    files = current_runs(store, suite.name, dataset_version=version)
    files = files.where(lambda file: file.keys["checks_fingerprint"] == suite.checks_fingerprint())
    runs = [run for run in read_results(files) if run.unresolved < run.n_trials]
    complete = [run for run in runs if not run.unresolved]
    # Another candidate's rate would say nothing of the baseline's, so a few skips are borne.
    own = [run for run in runs if run.candidate == suite.baseline] if suite.baseline else complete
    base = own[-1] if own else None
    others = list(
        {r.candidate: r for r in complete if base and r.candidate != base.candidate}.values()
    )
    found = (
        [one.whole.worst for one in compare_runs(store, base, others)] if base and others else []
    )
    return Measured(
        n_cases=len(families),
        effective_size=median(flips.size for flips in found) if found else len(set(families)),
        rate=base.pass_rate if base else None,
        flips=median(flips.fixed + flips.broken for flips in found) if found else None,
    )


def work_out(
    diff: float, rate: float | None, flips: float | None, power: float, suite: Measured | None
) -> Power:
    rate = suite.rate if rate is None and suite else rate
    flips = suite.flips if flips is None and suite else flips
    assumed = [name for name, value in (("rate", rate), ("flips", flips)) if value is None]
    rate, flips = _USUAL_RATE if rate is None else rate, _USUAL_FLIPS if flips is None else flips
    # Near the ceiling, only a loss of that size can happen.
    other = rate + diff if 0 <= rate + diff <= 1 else rate - diff
    if not diff or not 0 <= other <= 1:
        raise InputError(f"A rate of {rate:g} cannot change by {diff:g}.")
    return Power(
        rate=rate,
        diff=other - rate,
        flips=max(flips, abs(diff)),
        power=power,
        assumed=assumed,
        unpaired=unpaired_size(rate, other, power),
        paired=paired_size(diff, flips, power),
        n_cases=suite.n_cases if suite else None,
        effective_size=suite.effective_size if suite else None,
        smallest_diff=smallest_difference(suite.effective_size, flips, power) if suite else None,
    )
