"""A judge's pass rate, corrected for the errors that its calibration found."""

from typing import Any

from regua.common.figures import Rate
from regua.common.wording import span
from regua.stats.agreement import Confusion
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS
from regua.suite.blocks import Bar


def latest_calibration(store: Store, suite: str, fingerprint: str) -> dict[str, Any] | None:
    files = store.select(CALIBRATIONS, suite, verdict_fingerprint=fingerprint)
    return next(files.last().rows(), None)


def correction(
    calibration: dict[str, Any] | None, bar: Bar, rate: dict[str, Any]
) -> dict[str, Any]:
    """The columns to add to a row of `slices`. Unresolved trials widen the interval here too."""
    if calibration is None:
        return {}
    if shortfall := bar.shortfall(calibration):
        return {"not_corrected": f"the judge is below the bar: {shortfall}"}
    confusion = Confusion(*(calibration[cell] for cell in ("tp", "fn", "fp", "tn")))
    ends = rate["pass_rate"], rate["pass_rate_max"]
    least, most = (confusion.corrected(end, rate["size"]) for end in ends)
    if not (least and most):
        return {"not_corrected": "its labels are too few to show that it is better than chance"}
    if confusion.rules_out(*ends, rate["size"]):
        possible = span(1 - calibration["bad_caught"], calibration["good_passed"])
        return {
            "not_corrected": f"the judge passed {Rate.of(rate)} here, and by its calibration it "
            f"would pass {possible} of any answers. So these are unlike the labelled ones: label "
            "some of them"
        }
    return {
        "corrected_rate": least[0],
        "corrected_low": least[1].low,
        "corrected_high": most[1].high,
    }
