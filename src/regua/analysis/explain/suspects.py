"""Labels that may be wrong: independent candidates all fail them, and agree on another answer."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from regua.analysis.explain.reasons import answer_reader, label_checks
from regua.evaluation.candidates import recorded_as
from regua.evaluation.results.dev_runs import open_runs
from regua.evaluation.results.finished import RunResult, current_runs, newest
from regua.ingest.feedback.keys import fold
from regua.store.store import Store
from regua.store.tables.datasets import LABELS, STANDING
from regua.suite.model import Suite

_STOCK_REPLY = 5
"""An answer that is no case's label, and that so many cases get, is a refusal or a fallback."""
_SHARED_CASES, _SHARED_SHARE = 10, 0.25
"""Where so much of one class is taken for another, the candidates share a weakness."""

_AGAINST_THE_LABEL = f"""
    WITH open AS (
        SELECT case_id, case_hash, input, expected FROM cases
        ANTI JOIN (FROM labels {STANDING}) USING (case_id)
        WHERE expected IS NOT NULL AND input IS NOT NULL AND label_source <> 'reviewer'),
    graded AS (
        SELECT run_id, case_id, trial, scores.status, check_name
        FROM scores JOIN trials USING (run_id, case_id, trial) JOIN open USING (case_id, case_hash)
        WHERE check_name IN $checks),
    doubted AS (
        SELECT case_id FROM (
            SELECT case_id, run_id, bool_and(status = 'pass') AS passes,
                   bool_or(status = 'fail') AS fails
            FROM graded GROUP BY case_id, run_id, trial)
        GROUP BY ALL HAVING NOT bool_or(passes) AND count(DISTINCT run_id) FILTER (fails) > 1)
    SELECT case_id, input, expected, run_id, trial, min(check_name), output
    FROM graded SEMI JOIN doubted USING (case_id) JOIN open USING (case_id)
        JOIN responses USING (run_id, case_id, trial)
    WHERE status = 'fail' AND output IS NOT NULL GROUP BY ALL ORDER BY case_id, run_id, trial"""


@dataclass(frozen=True)
class Suspect:
    case_id: str
    input: str
    expected: str
    suggested: str
    candidates: list[str]
    run_id: str
    trial: int
    """These two name one of the answers that agree."""


def suspect_labels(store: Store, suite: Suite, run: RunResult) -> list[Suspect]:
    """By this run and each other candidate's latest. A label that was reviewed is not doubted."""
    runs = {one.run_id: one for one in _witnesses(store, suite, run)}
    systems = {run_id: _system(store, one) for run_id, one in runs.items()}
    if len(set(systems.values())) < 2 or not (checks := label_checks(suite)):
        return []
    reviewed = store.select(LABELS, suite.name, heldout=False)
    with open_runs(
        store, suite.name, run.dataset_version, [*runs.values()], labels=reviewed
    ) as database:
        rows = database.execute(_AGAINST_THE_LABEL, {"checks": checks}).fetchall()
        known = "SELECT expected, count(*) FROM cases WHERE expected IS NOT NULL GROUP BY ALL"
        sizes = dict(sorted(database.sql(known).fetchall()))
    labels = {fold(label): label for label in sizes}
    votes: dict[str, dict[str, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
    stated = answer_reader(suite)
    for case, input, label, run_id, trial, check, output in rows:
        answer = stated(check, output) or ""
        vote = Suspect(case, input, label, labels.get(fold(answer), answer), [], run_id, trial)
        votes[case][fold(answer)].append(vote)
    found = []
    for by_answer in votes.values():
        voters = {answer: {systems[v.run_id] for v in own} for answer, own in by_answer.items()}
        answer = max(voters, key=lambda answer: len(voters[answer]))
        first, others = by_answer[answer][0], sum(map(len, voters.values())) - len(voters[answer])
        if answer not in ("", fold(first.expected)) and len(voters[answer]) > max(others, 1):
            first.candidates.extend(sorted({runs[v.run_id].candidate for v in by_answer[answer]}))
            found.append(first)
    times = Counter(fold(one.suggested) for one in found)
    pairs = Counter((one.expected, one.suggested) for one in found)

    def is_plausible(one: Suspect) -> bool:
        answer, n = fold(one.suggested), pairs[one.expected, one.suggested]
        is_shared = n >= _SHARED_CASES and n > _SHARED_SHARE * sizes[one.expected]
        return not is_shared and (answer in labels or times[answer] < _STOCK_REPLY)

    return sorted(filter(is_plausible, found), key=lambda one: -len(one.candidates))


def _witnesses(store: Store, suite: Suite, run: RunResult) -> list[RunResult]:
    files = current_runs(store, suite.name, checks_fingerprint=run.checks_fingerprint)
    of_day = (file.keys["candidate"] for file in files.files if file.keys["day"] == str(run.day))
    others = (
        newest(
            current_runs(
                store, suite.name, candidate=name, checks_fingerprint=run.checks_fingerprint
            )
        )
        for name in sorted({*suite.candidates, *of_day} - {run.candidate})
    )
    return [run, *filter(None, others)]


def _system(store: Store, run: RunResult) -> str:
    recorded = recorded_as(store, run.suite, run.candidate, run.candidate_fingerprint)
    return (recorded and recorded.system) or run.candidate_fingerprint
