"""A judge's pass rate, corrected for the errors that its calibration found."""

from typing import Any

from regua.stats.agreement import Confusion
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS


def latest_calibration(store: Store, suite: str, fingerprint: str) -> dict[str, Any] | None:
    files = store.select(CALIBRATIONS, suite, verdict_fingerprint=fingerprint)
    return next(files.last().rows(), None)


def correction(calibration: dict[str, Any] | None, rate: dict[str, Any]) -> dict[str, float]:
    """The columns to add to a row of `slices`. Unresolved trials widen the interval here too."""
    if calibration is None:
        return {}
    confusion = Confusion(*(calibration[cell] for cell in ("tp", "fn", "fp", "tn")))
    least, most = (
        confusion.corrected(rate[end], rate["size"]) for end in ("pass_rate", "pass_rate_max")
    )
    if not (least and most):
        return {}
    return {
        "corrected_rate": least[0],
        "corrected_low": least[1].low,
        "corrected_high": most[1].high,
    }
