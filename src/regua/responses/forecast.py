"""How many calls some runs would make, and about what they would cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from regua.candidates.base import LiveCandidate
from regua.responses.answers import commit_journals, reusable_answers
from regua.responses.estimate import Estimator
from regua.responses.plan import planned_trials
from regua.responses.runs import Launch, plan_run
from regua.store.store import Store
from regua.suite.model import Suite
from regua.versions.published import StoredCases


@dataclass
class Forecast:
    suite: str
    candidate: str
    days: int = 0
    trials: int = 0
    calls: int = 0
    cost_usd: float | None = 0.0


def forecast(
    rehearsal: Store, suite: Suite, name: str, launches: Mapping[date, Launch]
) -> Forecast:
    """Takes a rehearsal store, since it first commits what a killed run left behind."""
    commit_journals(rehearsal, suite.name)
    candidate, total = suite.candidate(name), Forecast(suite.name, name)
    asked: set[str] = set()
    for day, launch in launches.items():
        run = plan_run(rehearsal, suite, day, name, launch)
        cases = StoredCases(rehearsal, suite, run.dataset_version, run.split)
        total.days += 1
        total.trials += len(cases.arrow()) * run.trials
        if not isinstance(candidate, LiveCandidate):
            continue
        if run.fresh_since:
            asked.clear()
        answered, estimator = reusable_answers(rehearsal, run).answer_ids, Estimator(candidate)
        for trial in planned_trials(candidate, cases, suite):
            if trial.key and trial.key not in answered and trial.key not in asked:
                asked.add(trial.key)
                total.calls += 1
                cost = estimator.cost(trial.request)
                total.cost_usd = None if cost is None else (total.cost_usd or 0) + cost
    return total
