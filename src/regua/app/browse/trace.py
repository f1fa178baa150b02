"""One dev case, one answer to it, and every check's verdict on that."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from regua.app.browse.judges import judge_names
from regua.common.errors import ReguaError
from regua.common.templates import MissingDataError
from regua.common.values import is_chat
from regua.evaluation.changes import model_of
from regua.evaluation.responses.answers import messages_sent
from regua.evaluation.results.dev_runs import open_runs
from regua.evaluation.results.finished import RunResult, read_results
from regua.evaluation.scores.trials import to_trial
from regua.ingest.versions.published import StoredCases, expected_of
from regua.kinds.candidates.recorded import PRODUCTION
from regua.kinds.checks.base import CheckError
from regua.kinds.checks.per_case import with_per_case
from regua.review.items import ANY_LOGGED, NO_ANSWER, Item, Pick, load_items, run_ref
from regua.review.tables import Row, fetch, runs_as_of
from regua.store.attachments import Attachments
from regua.store.store import Store
from regua.store.tables.metrics import MEASUREMENTS
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite


@dataclass(frozen=True)
class Trace:
    item: Item
    """The case as the run had it, with the answer that is shown."""
    run: RunResult | None
    """None for what production answered."""
    response: Row | None
    scores: list[Row]
    trials: list[Row]
    """Of every run of the same day."""
    has_logged: bool
    can_review: bool
    """Not once a judge's verdict has been seen: reviews are what a judge is measured against."""
    model: str | None = None
    sent: str | None = None
    """The messages that a model candidate was given."""
    readings: Sequence[Row] = ()
    """Each metric's."""
    case_hash: str | None = None
    is_outdated: bool = False
    """Whether a later run of the same day had the case with another label or text."""
    faults: dict[int, list[str]] = field(default_factory=dict)
    """The checks that each message of the transcript failed, by its place."""


def read_trace(
    store: Store, suite: Suite, case_id: str, run_id: str | None, trial: int
) -> Trace | None:
    """`run_id` may be PRODUCTION. By default it is the baseline's latest."""
    named = read_results(store.select(RESULTS, suite.name, split="dev", run_id=run_id))
    if run_id not in (None, PRODUCTION) and not named:
        return None
    runs = runs_as_of(store, suite, named[0].day if named else None)
    runs += [run for run in named if run not in runs]
    run = None if run_id == PRODUCTION else next(iter(named or runs), None)
    pick = Pick(case_id, ANY_LOGGED)
    current = load_items(store, suite, [pick]).get(pick)
    has_logged = current is not None and current.answer_ref.startswith("row:")
    with open_runs(store, suite.name, run.dataset_version if run else "", runs) as database:
        values = {"id": case_id, "run": run and run.run_id, "trial": min(max(trial, 0), 1000)}
        one = "WHERE case_id = $id AND run_id = $run AND trial = $trial"
        cases = fetch(database, "FROM cases WHERE case_id = $id AND input IS NOT NULL", **values)
        responses = fetch(database, f"FROM responses {one}", **values)
        scores = fetch(
            database, f"FROM scores {one} ORDER BY status = 'pass', check_name", **values
        )
        trials = fetch(
            database,
            "FROM trials WHERE case_id = $id ORDER BY list_position($runs, run_id), trial",
            id=case_id,
            runs=[*(one.run_id for one in runs), ""],
        )
    is_blind = not (trials and judge_names(suite))
    if run and cases and responses:
        item = _as_run(cases[0], responses[0])
        can_review = bool(current) and is_blind and responses[0]["error"] is None
        asked = model_of(store, run), messages_sent(store, suite.name, responses[0])
        files = store.select(MEASUREMENTS, suite.name, heldout=False, run_id=run.run_id)
        readings = [row for row in files.rows_about([case_id]) if row["trial"] == values["trial"]]
        own = cases[0]["case_hash"]
        is_outdated = any(t["case_hash"] != own and t["run_id"] > run.run_id for t in trials)
        faults = _faults(store, suite, run, cases[0], responses[0], scores)
        return Trace(
            item,
            run,
            responses[0],
            scores,
            trials,
            has_logged,
            can_review,
            *asked,
            readings,
            own,
            is_outdated,
            faults,
        )
    if current is None or named:
        return None
    unanswered = replace(current, answer_ref=NO_ANSWER, output=None, transcript=None, outcome=None)
    item = current if has_logged else unanswered
    return Trace(item, None, None, [], trials, has_logged, has_logged and is_blind)


def read_attachment(
    store: Store, suite: Suite, sha256: str, *, heldout: bool
) -> tuple[str, bytes] | None:
    return Attachments(store, suite.name, heldout=heldout).read(sha256)


def _faults(
    store: Store, suite: Suite, run: RunResult, case: Row, response: Row, scores: list[Row]
) -> dict[int, list[str]]:
    """Only a check that is as it was in the run can say where it failed."""
    stored = StoredCases(store, suite, run.dataset_version, "dev").case(case)
    trial, found = to_trial(stored, expected_of(case), response), defaultdict[int, list[str]](list)
    for score in scores if is_chat(trial.transcript) else ():
        with suppress(ReguaError, CheckError, MissingDataError):
            check = with_per_case(suite.checks, suite.own_checks(case)).get(score["check_name"])
            is_same = check and check.fingerprint() == score["check_fingerprint"]
            if check and is_same and score["status"] == "fail":
                for step in dict.fromkeys(check.failing_steps(trial)):
                    found[step].append(score["check_name"])
    return dict(found)


def _as_run(case: Row, response: Row) -> Item:
    return Item(
        **{name: case[name] for name in ("case_id", "input", "metadata", "rating", "failure_mode")},
        **{name: response[name] for name in ("output", "transcript", "outcome", "reasoning")},
        attachments=case["attachments"],
        context=response["context"] or case["context"],
        label=case["expected"],
        takes_json=case["expected_is_json"],
        waits_because=None,
        answer_ref=run_ref(response["run_id"], response["trial"]),
        answered_by=response["candidate"],
    )
