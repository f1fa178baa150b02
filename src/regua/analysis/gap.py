"""How much better a candidate does on dev than on held-out: the sign of an overfitted prompt."""

from dataclasses import dataclass

from regua.common.figures import Change, Rate
from regua.evaluation.results.finished import RunResult, current_runs, newest
from regua.stats.paired import unpaired
from regua.store.store import Store


@dataclass(frozen=True)
class Gap:
    """A candidate's dev rate beside its held-out rate."""

    candidate: str
    dev_rate: float
    heldout_rate: float
    gap: float
    ci_low: float
    ci_high: float
    dev_rate_max: float
    heldout_rate_max: float

    def __str__(self) -> str:
        warning = " It looks fitted to the dev cases." if self.ci_low > 0 else ""
        dev, held = (
            Rate(self.dev_rate, self.dev_rate_max),
            Rate(self.heldout_rate, self.heldout_rate_max),
        )
        gap = Change(dev.least - held.most, dev.most - held.least, self.ci_low, self.ci_high)
        return (
            f"{self.candidate}: dev {dev}, held-out {held}, a gap of {gap} points "
            f"({gap.interval()}).{warning}"
        )


def gap_of(store: Store, heldout: RunResult) -> Gap | None:
    """None unless the same candidate has a dev run under the same checks."""
    alike = {
        name: getattr(heldout, name) for name in ("candidate_fingerprint", "checks_fingerprint")
    }
    dev = newest(current_runs(store, heldout.suite, candidate=heldout.candidate, **alike))
    if heldout.split == "dev" or dev is None or dev.origin != heldout.origin:
        return None
    around = unpaired(dev.pass_rate, dev.interval, heldout.pass_rate, heldout.interval)
    gap = dev.pass_rate - heldout.pass_rate
    return Gap(
        heldout.candidate,
        dev.pass_rate,
        heldout.pass_rate,
        gap,
        around.low,
        around.high,
        dev.pass_rate_max,
        heldout.pass_rate_max,
    )
