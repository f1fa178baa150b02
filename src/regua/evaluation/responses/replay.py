"""Matches recorded answers to a run's cases."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from regua.calls.answers import answer_columns
from regua.common.progress import Progress
from regua.evaluation.runs import Run
from regua.ingest.feedback.keys import case_id
from regua.ingest.feedback.stored import open_feedback
from regua.ingest.versions.published import StoredCases
from regua.kinds.candidates.recorded import RecordedCandidate
from regua.store.store import Store
from regua.suite.model import Suite

Response = dict[str, Any]


def replay(
    store: Store, suite: Suite, run: Run, cases: StoredCases, progress: Progress
) -> Iterator[Response]:
    """A response for every planned trial, marked missing where nothing was recorded."""
    candidate = suite.candidate(run.candidate)
    assert isinstance(candidate, RecordedCandidate)
    waiting = {(row["case_id"], n + 1) for row in cases.rows() for n in range(run.trials)}
    planned, surplus = {case for case, _ in waiting}, 0
    recorded = (
        _from_production(store, suite, run, cases)
        if candidate.is_production
        else _from_files(suite, candidate, planned)
    )
    for response in recorded:
        if (trial := (response["case_id"], response["trial"])) in waiting:
            waiting.remove(trial)
            yield response
        else:
            surplus += 1
    if surplus:
        progress.note(
            f"{run.candidate} has {surplus:,} more recorded answers than the suite has trials for "
            "their cases. The first in the file count; raise trials to use them all."
        )
    for case, number in sorted(waiting):
        yield {"case_id": case, "trial": number, "missing": True, "error": "no answer was recorded"}


def _from_files(
    suite: Suite, candidate: RecordedCandidate, planned: set[str]
) -> Iterator[Response]:
    from_zero = any(recording.trial == 0 for recording in candidate.recordings())
    seen: Counter[str] = Counter()
    for recording in candidate.recordings():
        case = case_id(
            suite.redacted(recording.input),
            suite.redacted(recording.context),
            suite.dedupe,
            recording.attachments,
        )
        if case in planned and recording.answer:
            seen[case] += 1
            trial = seen[case] if recording.trial is None else recording.trial + from_zero
            yield answer_columns(suite, recording.answer) | {"case_id": case, "trial": trial}


def _from_production(
    store: Store, suite: Suite, run: Run, cases: StoredCases
) -> Iterator[Response]:
    """Each case's latest logged outputs up to the day's end, the latest being trial 1."""
    with open_feedback(store, suite, run.day, planned=cases.arrow()) as database:
        query = """
            SELECT case_id, output, context, transcript, time AS asked_at, row_number() OVER (
                PARTITION BY case_id ORDER BY moment DESC, source, feedback_id) AS trial
            FROM feedback SEMI JOIN planned USING (case_id)
            WHERE output IS NOT NULL QUALIFY trial <= $1"""
        for batch in database.sql(query, params=[run.trials]).to_arrow_reader(2048):
            yield from batch.to_pylist()
