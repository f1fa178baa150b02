"""One run minus another, on the cases that both have unchanged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from regua.common.orders import ORIGINS
from regua.evaluation.results.finished import Tally
from regua.stats.means import weighted_size
from regua.stats.paired import Flips, Pairs
from regua.stats.rates import ALPHA

Paired = dict[str, tuple[Tally, Tally]]


@dataclass(frozen=True)
class Difference:
    """Unresolved trials widen the interval: they go against the candidate at its low end, and
    for it at its high end. `fixed` and `broken` count only what was resolved in both runs.
    """

    origin: str
    n: int
    fixed: float
    broken: float
    unresolved: int
    base_rate: float
    rate: float
    ci_low: float
    ci_high: float
    p_value: float
    z: float
    worst: Flips
    best: Flips

    @property
    def diff(self) -> float:
        return self.rate - self.base_rate

    def summary(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if not isinstance(value, Flips)}
        return shown | {"diff": self.diff}


def pair(base: dict[str, Tally], other: dict[str, Tally]) -> Paired:
    return {
        case: (base[case], tally)
        for case, tally in other.items()
        if case in base and base[case].case_hash == tally.case_hash
    }


def difference(paired: Paired, alpha: float = ALPHA, *, tested: bool = True) -> Difference | None:
    """Of the production cases, if there are any. None if there are no cases.

    Unless it is `tested`, its p-value is 1.
    """
    if not paired:
        return None
    origin = ORIGINS.first(tally.origin for _, tally in paired.values())
    tallies = [both for both in paired.values() if both[1].origin == origin]
    family = np.unique([other.family_id for _, other in tallies], return_inverse=True)[1]

    def column(side: int, read: Callable[[Tally], int]) -> Any:
        return np.array([read(both[side]) for both in tallies], dtype=np.int64)

    n, least, most = (
        [column(side, read) for side in (0, 1)]
        for read in (lambda t: t.n, lambda t: t.passed, lambda t: t.at_most)
    )
    against = Pairs(family, most[0], n[0], least[1], n[1])
    in_favour = Pairs(family, least[0], n[0], most[1], n[1])
    unresolved = int(sum((most[side] - least[side]).sum() for side in (0, 1)))
    worst, best = against.flips(alpha), in_favour.flips(alpha)
    # A difference is shown only if it stands however the unresolved trials turn out.
    surest, flips = (against, worst) if worst.diff > 0 else (in_favour, best)
    is_open = worst.diff <= 0 <= best.diff
    return Difference(
        origin=origin,
        n=len(tallies),
        fixed=_whole(((1 - most[0] / n[0]) * least[1] / n[1]).sum()),
        broken=_whole((least[0] / n[0] * (1 - most[1] / n[1])).sum()),
        unresolved=unresolved,
        base_rate=float((least[0] / n[0]).mean()),
        rate=float((least[1] / n[1]).mean()),
        ci_low=worst.interval(alpha).low,
        ci_high=best.interval(alpha).high,
        p_value=1.0 if is_open or not tested else surest.p_value(),
        z=0.0 if is_open else flips.z(),
        worst=worst,
        best=best,
    )


@dataclass(frozen=True)
class TrafficDifference:
    """The same with each case weighed by its rows. Unresolved trials count as they do above."""

    rows: int
    diff: float
    ci_low: float
    ci_high: float
    worst: float
    """The difference if every unresolved trial went against the candidate."""
    unresolved: bool

    def summary(self) -> dict[str, Any]:
        return {"traffic_diff": self.diff, "traffic_low": self.ci_low, "traffic_high": self.ci_high}


NO_TRAFFIC = dict.fromkeys(["traffic_diff", "traffic_low", "traffic_high"])


def by_traffic(
    paired: Paired, alpha: float = ALPHA, rows: Mapping[str, int] | None = None
) -> TrafficDifference | None:
    """By the candidate's weights, or by `rows`. None if these cases have no traffic."""
    rows = {case: both[1].traffic for case, both in paired.items()} if rows is None else rows
    if not (cases := [case for case, n in rows.items() if n and case in paired]):
        return None
    weights = np.array([rows[case] for case in cases], dtype=float)
    family = np.unique([paired[case][1].family_id for case in cases], return_inverse=True)[1]
    size, shares = weighted_size(weights, family), weights / weights.sum()
    (base_least, base_most), (least, most) = (
        np.array([(t.passed / t.n, t.at_most / t.n) for t in (paired[c][side] for c in cases)]).T
        for side in (0, 1)
    )

    def flips(base: Any, other: Any) -> Flips:
        return Flips(
            float(shares @ (other * (1 - base))), float(shares @ (base * (1 - other))), size
        )

    worst, best = flips(base_most, least), flips(base_least, most)
    low, high = worst.interval(alpha).low, best.interval(alpha).high
    diff = float(shares @ (least - base_least))
    return TrafficDifference(int(weights.sum()), diff, low, high, worst.diff, worst != best)


def _whole(number: float) -> float:
    return round(number) if abs(number - round(number)) < 1e-9 else float(number)
