"""What a candidate did on the dev cases before now, whether it was tried or run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.evaluation.names import names_of
from regua.evaluation.responses.reading import read_response
from regua.evaluation.runs import TRY, Run
from regua.evaluation.tries.trials import Row, TriedTrial, grade_responses, rows_by_id
from regua.ingest.versions.published import StoredCases
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.candidates import TRIED, TRIES
from regua.store.tables.runs import RESPONSES, RESULTS, TRIALS
from regua.suite.model import Suite

_VERDICT = ["case_id", "trial", "status", "case_hash"]


@dataclass(frozen=True)
class Outing:
    """A finished try or dev run."""

    suite: str
    run_id: str
    candidate: str
    candidate_fingerprint: str
    checks_fingerprint: str
    is_full: bool
    """Whether it is a run that asked every case."""

    @property
    def is_try(self) -> bool:
        return self.run_id.startswith(TRY)

    def files(self, store: Store, of_a_run: Table) -> Selection:
        return store.select(TRIED if self.is_try else of_a_run, self.suite, run_id=self.run_id)


def outings(store: Store, suite: Suite, name: str) -> list[Outing]:
    """Latest first. A copy that was regraded for a comparison is not one, nor is a try that got no
    answer at all: the edit that mends it is compared with what worked before."""
    names = names_of(store, suite, name, suite.fingerprint_of(suite.candidate(name)))
    runs = store.select(RESULTS, suite.name, split="dev").files
    found = [
        Outing(
            *(suite.name, keys["run_id"], keys["candidate"]),
            *(keys["candidate_fingerprint"], keys["checks_fingerprint"]),
            is_full=keys.get("was_stopped") is False and not keys["off_schedule"],
        )
        for file in (*runs, *store.select(TRIES, suite.name).files)
        if (keys := file.keys)["candidate"] in names
        and "+" not in keys["run_id"]
        and keys.get("has_answers", True)
    ]
    return sorted(found, key=lambda outing: outing.run_id.partition("_")[2], reverse=True)


def last_failed(store: Store, suite: Suite, candidate: str) -> set[str]:
    """The cases that failed a trial when they last had a verdict."""
    if not (earlier := outings(store, suite, candidate)):
        raise InputError(
            f"{candidate} has not been tried or run, so it has failed nothing. Leave out --failed."
        )
    has_failed: dict[str, bool] = {}
    for outing in _back_to_a_full_run(earlier):
        statuses = defaultdict(set)
        for row in outing.files(store, TRIALS).rows(["case_id", "status"]):
            statuses[row["case_id"]].add(row["status"])
        for case, seen in statuses.items():
            if "fail" in seen or seen == {"pass"}:
                has_failed.setdefault(case, "fail" in seen)
    return {case for case, failed in has_failed.items() if failed}


def under_previous_settings(
    store: Store, suite: Suite, run: Run, cases: StoredCases, progress: Progress
) -> tuple[Outing | None, list[TriedTrial]]:
    """The last outing with another fingerprint, and that fingerprint's latest answers to those of
    these cases that are unchanged since. Their verdicts are those of today's checks."""
    every = outings(store, suite, run.candidate)
    last = next((o for o in every if o.candidate_fingerprint != run.candidate_fingerprint), None)
    if last is None:
        return None, []
    rows, found, ungraded = rows_by_id(cases), [], []
    waiting, checks = set(rows), suite.checks_fingerprint()
    alike = [o for o in every if o.candidate_fingerprint == last.candidate_fingerprint]
    for outing in _back_to_a_full_run(alike):
        if not waiting:
            break
        answered = list(_answered(store, outing, {case: rows[case] for case in waiting}))
        waiting -= {trial.case["case_id"] for trial in answered}
        if outing.checks_fingerprint == checks:
            found += answered
        else:
            ungraded += [read_response(trial.response) for trial in answered]
    if ungraded:
        found += grade_responses(store, suite, run, cases, ungraded, progress)
    return last, found


def _back_to_a_full_run(earlier: list[Outing]) -> Iterator[Outing]:
    for outing in earlier:
        yield outing
        if outing.is_full:
            return


def _answered(store: Store, outing: Outing, rows: dict[str, Row]) -> Iterator[TriedTrial]:
    """Every trial of each of these cases that got an answer."""
    statuses = {
        (row["case_id"], row["trial"]): row["status"]
        for row in outing.files(store, TRIALS).rows_about(rows, _VERDICT)
        if row["case_hash"] == rows[row["case_id"]]["case_hash"]
    }
    responses = list(outing.files(store, RESPONSES).rows_about({case for case, _ in statuses}))
    answered = {response["case_id"] for response in responses if response["error"] is None}
    for response in responses:
        if (case := response["case_id"]) in answered:
            yield TriedTrial(rows[case], response, statuses[case, response["trial"]])
