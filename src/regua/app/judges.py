"""Measures a judge against people's labels, and has one choose between two runs."""

from dataclasses import asdict
from typing import Any

from regua.analysis import prefer as preferring
from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.evaluation.preflight import prepare_helper
from regua.evaluation.results.finished import find_run
from regua.review import calibrate as calibrating
from regua.review.calibration import Calibration
from regua.review.scales import calibrate_scale
from regua.store.store import Store
from regua.suite.borrowing import helper_named
from regua.suite.model import Suite


def calibrate(store: Store, suite: Suite, name: str, progress: Progress) -> Calibration:
    """`name` is a check's, or a metric's."""
    measure = calibrate_scale if name in suite.metrics else calibrating.calibrate
    return measure(store, suite, name, progress)


def calibration_summary(suite: Suite, found: Calibration) -> dict[str, Any]:
    lists = {"labellers": found.labellers, "disagreements": found.disagreements}
    change = {"since_previous": found.change and asdict(found.change)}
    return found.row | {"shortfall": suite.calibration.shortfall(found.row)} | lists | change


def prefer(
    store: Store,
    suite: Suite,
    a: str,
    b: str,
    judge: str | None,
    criterion: str | None,
    progress: Progress,
) -> dict[str, Any]:
    runs = find_run(store, suite, a), find_run(store, suite, b)
    if runs[0] == runs[1]:
        raise InputError("A and B name the same run.")
    model = helper_named(suite, judge, "--judge")
    for note in prepare_helper(suite, "The judge", model, [run.candidate for run in runs]):
        progress.note(note)
    criterion = criterion or preferring.DEFAULT_CRITERION
    return preferring.prefer(store, suite, *runs, model, criterion, progress)
