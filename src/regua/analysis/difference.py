"""One run minus another, on the cases that both have unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regua.common.orders import ORIGINS
from regua.evaluation.results.finished import Tally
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


def _whole(number: float) -> float:
    return round(number) if abs(number - round(number)) < 1e-9 else float(number)
