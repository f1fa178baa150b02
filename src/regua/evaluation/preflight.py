"""Finds, before any call, whatever would waste a run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from regua.calls.base import Endpoint
from regua.calls.helpers import Helper, model_family
from regua.calls.llm import LanguageModel
from regua.common.errors import InputError
from regua.kinds.candidates.base import LiveCandidate
from regua.kinds.environments.users import SimulatedUser
from regua.suite.model import Suite


def preflight(suite: Suite, candidates: Iterable[str], *, is_kept: bool = True) -> list[str]:
    """Raises InputError, or returns what is only worth a warning. Versions matter only if the run
    `is_kept`."""
    names = list(candidates)
    notes = [
        f"{suite.name} leaves out its check {name} until {v} is set."
        for name, v in suite.disabled_checks.items()
    ]
    for name in names:
        candidate = suite.candidate(name)
        with _about(f"Candidate {name} of {suite.name}"):
            candidate.prepare()
            if isinstance(candidate, LiveCandidate):
                _require_price(suite, candidate)
                if not (candidate.may_report_cost or candidate.known_price()):
                    notes += suite.unpriced_warning(name)
                is_blind = not candidate.sees_attachments
                if is_blind and any(source.fields.attachments for source in suite.sources):
                    notes.append(
                        f"{name} is sent no attachments. Put {{{{ attachments }}}} in its body."
                    )
                notes += [
                    f"{name} can read its label in metadata.{column}, so its score may mean "
                    f"nothing. Take {column} out of the source's metadata."
                    for source in (suite.sources if candidate.sees_metadata else ())
                    for column in source.metadata_with_the_label
                ]
        if is_kept and not candidate.is_versioned:
            notes.append(
                f"{name} has no version, so every run asks it again and it cannot pass a gate. "
                "Add version: [its files], or text such as ${GIT_SHA}."
            )
    for name, grader in suite.graders.items():
        role = f"{'Metric' if name in suite.metrics else 'Check'} {name}"
        with _about(f"{role} of {suite.name}"):
            grader.prepare()
        for model in grader.models:
            notes += prepare_helper(suite, role, model, names)
    if any(getattr(suite.candidate(name), "acts_here", False) for name in names):
        prepare_environment(suite)
    if isinstance(suite.user, SimulatedUser) and names:
        prepare_helper(suite, "The user", suite.user, [])
    if suite.family.embedding:
        prepare_helper(suite, "family.embedding", suite.family.embedding, [])
    return notes


def prepare_environment(suite: Suite) -> None:
    if suite.environment:
        with _about(f"The environment of {suite.name}"):
            _ = suite.environment.offered


def prepare_helper(suite: Suite, role: str, model: Endpoint, judged: list[str]) -> list[str]:
    """Warns of each candidate that it would judge and is related to."""
    with _about(f"{role} of {suite.name}"):
        model.prepare()
        _require_price(suite, model)
    candidates = ((name, suite.candidates.get(name)) for name in judged)
    return [
        f"{role} and candidate {name} are of one model family ({model_family(model)}), and judges "
        "favour their own."
        for name, candidate in candidates
        if isinstance(model, Helper)
        and isinstance(candidate, LanguageModel)
        and model_family(model) == model_family(candidate)
    ]


def _require_price(suite: Suite, called: Endpoint) -> None:
    if suite.limits_dollars and called.needs_price and called.known_price() is None:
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
