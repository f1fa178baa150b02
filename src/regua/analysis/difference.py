"""One run minus another, on the cases that both have unchanged."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import pyarrow.compute as pc

from regua.common.figures import Change, Rate
from regua.evaluation.results.tallies import Cases, Tally
from regua.stats.means import weighted_size
from regua.stats.paired import Flips, Pairs
from regua.stats.rates import ALPHA


@dataclass(frozen=True)
class Paired:
    """Two runs' tallies of the same cases, in the same order."""

    base: Cases
    other: Cases

    @classmethod
    def of(cls, pairs: Mapping[str, tuple[Tally, Tally]]) -> "Paired":
        return cls(*(Cases.of({case: both[n] for case, both in pairs.items()}) for n in (0, 1)))

    def take(self, chosen: Any) -> "Paired":
        return Paired(self.base.take(chosen), self.other.take(chosen))

    def __len__(self) -> int:
        return len(self.other)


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
    base_rate_max: float
    rate_max: float
    ci_low: float
    ci_high: float
    p_value: float
    z: float
    worst: Flips
    best: Flips

    @property
    def diff(self) -> float:
        return self.rate - self.base_rate

    @property
    def change(self) -> Change:
        least, most = self.rate - self.base_rate_max, self.rate_max - self.base_rate
        return Change(least, most, self.ci_low, self.ci_high)

    @property
    def rates(self) -> tuple[Rate, Rate]:
        """The baseline's, and the candidate's."""
        return Rate(self.base_rate, self.base_rate_max), Rate(self.rate, self.rate_max)

    def summary(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if not isinstance(value, Flips)}
        ends = {"diff_min": self.change.least, "diff_max": self.change.most}
        return shown | {"diff": self.diff} | ends


def pair(base: Mapping[str, Tally], other: Mapping[str, Tally]) -> Paired:
    before, after = Cases.of(base), Cases.of(other)
    places = before.places_of(after.text("case_id"))
    both = Paired(before.take(places[places >= 0]), after.take(places >= 0))
    is_same = pc.equal(both.base.text("case_hash"), both.other.text("case_hash"))
    return both.take(is_same.to_numpy(zero_copy_only=False))


def difference(paired: Paired, alpha: float = ALPHA, *, tested: bool = True) -> Difference | None:
    """Of the production cases, if there are any. None if there are no cases.

    Unless it is `tested`, its p-value is 1.
    """
    if not paired:
        return None
    headline = paired.take(paired.other.is_headline)
    family, sides = headline.other.families, (headline.base, headline.other)
    n, least, most = ([getattr(one, name) for one in sides] for name in ("n", "passed", "at_most"))
    against = Pairs(family, most[0], n[0], least[1], n[1])
    in_favour = Pairs(family, least[0], n[0], most[1], n[1])
    unresolved = int(sum((most[side] - least[side]).sum() for side in (0, 1)))
    worst, best = against.flips(alpha), in_favour.flips(alpha)
    # A difference is shown only if it stands however the unresolved trials turn out.
    surest, flips = (against, worst) if worst.diff > 0 else (in_favour, best)
    is_open = worst.diff <= 0 <= best.diff
    return Difference(
        origin=str(paired.other.origin),
        n=len(headline),
        fixed=_whole(((1 - most[0] / n[0]) * least[1] / n[1]).sum()),
        broken=_whole((least[0] / n[0] * (1 - most[1] / n[1])).sum()),
        unresolved=unresolved,
        base_rate=float((least[0] / n[0]).mean()),
        rate=float((least[1] / n[1]).mean()),
        base_rate_max=float((most[0] / n[0]).mean()),
        rate_max=float((most[1] / n[1]).mean()),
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
    change: Change

    def summary(self) -> dict[str, Any]:
        return dict(zip(NO_TRAFFIC, (self.diff, *astuple(self.change)), strict=True))


NO_TRAFFIC = dict.fromkeys(
    f"traffic_{name}" for name in ("diff", "diff_min", "diff_max", "low", "high")
)


def by_traffic(paired: Paired, alpha: float = ALPHA, rows: Any = None) -> TrafficDifference | None:
    """By the candidate's weights, or by `rows`. None if these cases have no traffic."""
    rows = paired.other.traffic if rows is None else rows
    if not (paired := paired.take(rows > 0)):
        return None
    weights = rows[rows > 0].astype(float)
    size, shares = weighted_size(weights, paired.other.families), weights / weights.sum()
    (base_least, base_most), (least, most) = (
        (one.passed / one.n, one.at_most / one.n) for one in (paired.base, paired.other)
    )

    def flips(base: Any, other: Any) -> Flips:
        return Flips(
            float(shares @ (other * (1 - base))), float(shares @ (base * (1 - other))), size
        )

    worst, best = flips(base_most, least), flips(base_least, most)
    low, high = worst.interval(alpha).low, best.interval(alpha).high
    diff = float(shares @ (least - base_least))
    return TrafficDifference(int(weights.sum()), diff, Change(worst.diff, best.diff, low, high))


def _whole(number: float) -> float:
    return round(number) if abs(number - round(number)) < 1e-9 else float(number)
