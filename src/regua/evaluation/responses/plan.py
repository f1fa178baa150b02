"""Every trial of a run, and the key under which its answer is kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from regua.calls.ordering import key_order
from regua.calls.rounds import Call
from regua.common.errors import describe
from regua.common.values import digest
from regua.ingest.versions.published import StoredCases
from regua.kinds.candidates.base import LiveCandidate
from regua.suite.model import Suite


@dataclass(slots=True)
class PlannedTrial:
    """One trial of one case, and the request whose answer it needs."""

    case_id: str
    trial: int
    key: str | None
    request: Any
    error: str | None = None
    """Why this case has no request."""


def planned_trials(
    candidate: LiveCandidate, cases: StoredCases, suite: Suite
) -> Iterator[PlannedTrial]:
    # Answers are stored redacted, so one stored under other settings is another answer.
    identity = digest(candidate.identity(), suite.redaction_fingerprint(), length=32)
    trials = suite.trials
    if suite.has_episodes:
        identity = digest(identity, suite.fingerprint_of(candidate), length=32)
    for case_id, case in cases:
        try:
            request = case.values() if suite.has_episodes else candidate.request(case)
        except Exception as error:
            problem = f"the prompt's template failed: {describe(error)}"
            yield from (PlannedTrial(case_id, n + 1, None, None, problem) for n in range(trials))
        else:
            # A prompt is text by now. Code and apps are given the case's own mappings.
            order = key_order([*request.values()]) if isinstance(request, dict) else []
            key = digest(identity, request, *order, length=24)
            yield from (
                PlannedTrial(case_id, n + 1, f"{key}-{n + 1}", request) for n in range(trials)
            )


def unanswered(planned: Iterator[PlannedTrial], missing: set[str]) -> Iterator[Call]:
    """One call for each missing key, which it takes out: equal requests are asked once."""
    for trial in planned:
        if trial.key and trial.key in missing:
            missing.remove(trial.key)
            yield Call(trial.key, trial.request, trial.case_id)
