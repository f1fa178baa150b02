"""How many cases a difference needs, and what a suite can detect today."""

from regua.analysis.power import Power, measure, work_out
from regua.common.errors import InputError
from regua.store.store import Store
from regua.suite.model import Suite


def size_needed(
    diff: float,
    rate: float | None,
    flips: float | None,
    power: float,
    of: tuple[Store, Suite] | None,
) -> Power:
    """A rate or a share of flips that is not given is read from the runs `of` a suite."""
    if not 0.5 <= power < 1:
        raise InputError("--power must be at least 50%, and below 100%.")
    return work_out(diff, rate, flips, power, measure(*of) if of else None)
