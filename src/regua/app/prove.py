"""Shows that a suite's checks pass the right answers, and can fail."""

from regua.analysis.proofs.prove import Proof, prove
from regua.app.run import run_suite
from regua.common import clock
from regua.common.progress import Progress
from regua.evaluation.request import RunRequest
from regua.store.store import Store
from regua.suite.model import Suite


def prove_checks(store: Store, suite: Suite, progress: Progress) -> Proof:
    """Builds today's version first, so that the proof is of the labels as they are now."""
    request = RunRequest(clock.today(), clock.today())
    run_suite(store, suite.changed(candidates={}), request, progress).raise_errors()
    return prove(store, suite, progress)
