"""Finds, before any call, whatever would waste a run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from regua.candidates.base import LiveCandidate
from regua.errors import InputError
from regua.suite.model import Suite


def preflight(suite: Suite, candidates: Iterable[str]) -> list[str]:
    """Raises InputError, or returns what is only worth a warning."""
    notes = []
    for name, check in suite.checks.items():
        with _about(f"Check {name} of {suite.name}"):
            check.prepare()
    for name in candidates:
        candidate = suite.candidate(name)
        with _about(f"Candidate {name} of {suite.name}"):
            candidate.prepare()
            if isinstance(candidate, LiveCandidate):
                require_price(suite, candidate)
        if not candidate.is_versioned:
            notes.append(
                f"{name} has no version, so every run asks it again and it cannot pass a gate. "
                "Add version: [its files], or text such as ${GIT_SHA}."
            )
    return notes


def require_price(suite: Suite, called: LiveCandidate) -> None:
    has_cap = suite.budget is not None and suite.budget.usd is not None
    if has_cap and called.needs_price and called.known_price() is None:
        raise InputError(
            "its model has no known price, so a budget in dollars cannot hold it. Give it "
            "price: {input: …, output: …} in dollars a million tokens, or price: 0."
        )


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
