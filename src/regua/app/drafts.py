"""Has a model write synthetic cases, which then wait for a reviewer."""

from regua.calls.helpers import Helper
from regua.common.progress import Progress
from regua.evaluation.preflight import prepare_helper
from regua.review.drafts import Drafted, draft_cases, paraphrase_cases
from regua.store.store import Store
from regua.suite.borrowing import helper_named
from regua.suite.model import Suite


def draft(
    store: Store,
    suite: Suite,
    model: str | None,
    failure_mode: str | None,
    count: int,
    progress: Progress,
) -> Drafted:
    return draft_cases(store, suite, _writer(suite, model), failure_mode, count, progress)


def paraphrase(
    store: Store, suite: Suite, model: str | None, count: int, progress: Progress
) -> Drafted:
    return paraphrase_cases(store, suite, _writer(suite, model), count, progress)


def _writer(suite: Suite, model: str | None) -> Helper:
    writer = helper_named(suite, model, "--model")
    prepare_helper(suite, "The model", writer, [])
    return writer
