"""What a reviewer is shown: a case, and one answer to it if there is any."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import pyarrow as pa

from regua.common.orders import RATINGS
from regua.common.replies import read_reply
from regua.common.values import digest, from_json
from regua.evaluation.production.record import logged_ref
from regua.kinds.candidates.recorded import PRODUCTION
from regua.review.tables import Row, fetch, open_decisions, published, query_feedback, runs_as_of
from regua.store.store import Store
from regua.store.tables.datasets import SUCCESSORS
from regua.store.tables.runs import RESPONSES
from regua.suite.model import Suite

NO_ANSWER = "none"
# In place of one answer's own reference: whichever there is, trying this kind first.
ANY_LOGGED, ANY_CANDIDATE = "production", "candidate"
# Ends the reference of an answer that the queue shows because it failed. Its review keeps that.
AS_FAILING = ":failing"

_CASES = """
    WITH known AS (
        FROM (FROM cases UNION ALL BY NAME FROM waiting)
        SEMI JOIN wanted USING (case_id) WHERE input IS NOT NULL AND split = $split)
    SELECT case_id, input, context, metadata, attachments, rating, reason AS waits_because,
           -- A reviewer's label in the last version may since have been withdrawn or outvoted.
           coalesce(settled.expected, CASE
               WHEN label_source <> 'reviewer' OR known.expected = passed_answer THEN known.expected
               WHEN label_source IS NULL AND known.input IS NOT NULL THEN passed_answer
           END) AS label,
           label_source = 'reviewer' AS was_a_reviewers,
           coalesce(is_reviewed OR label_source = 'reviewer', false) AS is_reviewed,
           coalesce(settled.failure_mode, known.failure_mode) AS failure_mode,
           coalesce(expected_is_json, (SELECT bool_and(expected_is_json) FROM cases
                                       WHERE expected IS NOT NULL), false) AS takes_json
    FROM wanted LEFT JOIN known USING (case_id) LEFT JOIN settled USING (case_id)"""

_LOGGED = f"""
    SELECT case_id, input, context, metadata, rating, output, transcript, text_id, expected,
           expected_is_json, failure_mode, attachments, rated_turn
    FROM dev_feedback WHERE case_id IN (SELECT unnest($ids))
    QUALIFY row_number() OVER (
        PARTITION BY case_id, hash(context, output, transcript, rating) ORDER BY moment DESC) = 1
    ORDER BY if(rating IN ('escalated', 'down'), {RATINGS.sql_rank("rating")}, NULL) NULLS LAST,
             moment DESC"""

# What a withdrawn label had covered.
_SOURCE_LABELS = """
    SELECT case_id, min(expected) AS expected FROM dev_feedback
    WHERE case_id IN (SELECT unnest($ids)) GROUP BY case_id HAVING count(DISTINCT expected) = 1"""

_TEXT_IDS = """
    SELECT case_id, min(text_id) AS text_id FROM feedback
    WHERE case_id IN (SELECT unnest($ids)) GROUP BY case_id"""

_ANSWERED = """
    SELECT case_id, run_id, trial, candidate, output, context, transcript, outcome
    FROM (SELECT responses.* REPLACE (coalesce(successor, case_id) AS case_id) FROM responses
          LEFT JOIN (SELECT DISTINCT case_id, successor FROM successors) USING (case_id))
        SEMI JOIN wanted USING (case_id)
    WHERE error IS NULL AND coalesce(output, transcript, outcome) IS NOT NULL
    ORDER BY list_position($runs, run_id), trial"""


class Pick(NamedTuple):
    """Names the case, and the answer if any, that a reviewer is to see."""

    case_id: str
    answer: str


@dataclass(frozen=True)
class Item:
    """A case and its answer, as a reviewer sees them."""

    case_id: str
    input: str
    context: str | None
    metadata: str | None
    rating: str | None
    label: str | None
    takes_json: bool
    """Whether the suite's labels are JSON values."""
    failure_mode: str | None
    waits_because: str | None
    is_reviewed: bool = False
    text_id: str | None = None
    answer_ref: str = NO_ANSWER
    answered_by: str | None = None
    output: str | None = None
    transcript: str | None = None
    outcome: str | None = None
    reasoning: str | None = None
    attachments: str | None = None
    rated_turn: str | None = None
    """Of a session whose rating is not of its last reply: the turn that it is of."""

    @property
    def has_answer(self) -> bool:
        return self.answer_ref != NO_ANSWER

    @property
    def answer_hash(self) -> str:
        return digest(self.context, self.output, self.transcript, self.outcome)

    def is_json(self, label: str | None) -> bool:
        try:
            return self.takes_json and from_json(label or "") is not None
        except (ValueError, RecursionError):
            return False


def run_ref(run_id: str, trial: int) -> str:
    return f"run:{run_id}:{trial}"


def load_items(
    store: Store, suite: Suite, picks: Sequence[Pick], *, heldout: bool = False
) -> dict[Pick, Item]:
    """A pick that names nothing in this split is left out. A held-out item has no answer."""
    if not picks:
        return {}
    ids = sorted({pick.case_id for pick in picks})
    wanted = pa.table({"case_id": pa.array(ids, pa.string())})
    tables = published(store, suite, heldout=heldout)
    with open_decisions(store, suite, heldout=heldout, wanted=wanted, **tables) as database:
        rows = fetch(database, _CASES, split="heldout" if heldout else "dev")
    cases = {row["case_id"]: row for row in rows}
    answers: dict[str, list[Row]] = {case_id: [] for case_id in ids}
    if heldout:
        for row in query_feedback(store, suite, _TEXT_IDS, ids=ids):
            cases[row["case_id"]]["text_id"] = row["text_id"]
    else:
        withdrawn = [
            n for n, case in cases.items() if case["was_a_reviewers"] and not case["label"]
        ]
        for row in query_feedback(store, suite, _SOURCE_LABELS, ids=withdrawn) if withdrawn else ():
            cases[row["case_id"]]["label"] = row["expected"]
        for row in query_feedback(store, suite, _LOGGED, ids=ids):
            _complete(cases[row["case_id"]], row)
            if row["output"] is not None or row["transcript"] is not None:
                answers[row["case_id"]].append(_logged(row))
        of_runs = [p for p in picks if p.answer == ANY_CANDIDATE or _lacks(p, answers[p.case_id])]
        for row in _answered(store, suite, of_runs, wanted) if of_runs else ():
            answers[row["case_id"]].append(row)
    found = {pick: _choose(pick.answer, answers[pick.case_id]) for pick in picks}
    return {
        pick: _item(cases[pick.case_id] | answer)
        for pick, answer in found.items()
        if answer is not None and cases[pick.case_id]["input"] is not None
    }


def inputs_of(store: Store, suite: Suite, ids: list[str], *, heldout: bool) -> dict[str, str]:
    """Of those that the last version holds, or left waiting."""
    tables = published(store, suite, heldout=heldout).values() if ids else ()
    return {row["case_id"]: row["input"] for files in tables for row in files.rows_about(ids)}


def _lacks(pick: Pick, logged: list[Row]) -> bool:
    return pick.answer.startswith("run:") or (pick.answer == ANY_LOGGED and not logged)


def _complete(case: Row, row: Row) -> None:
    """A case past max_cases or max_age is in no version, so only its source rows tell of it."""
    case.setdefault("text_id", row["text_id"])
    if case["input"] is None:
        case |= {
            name: row[name] for name in ("input", "context", "metadata", "attachments", "rating")
        }
        case["label"] = case["label"] or row["expected"]
        case["failure_mode"] = case["failure_mode"] or row["failure_mode"]


def _logged(row: Row) -> Row:
    own = {name: row[name] for name in ("input", "context", "rating", "transcript", "rated_turn")}
    read = read_reply(row["output"])
    own |= {"output": read.text, "reasoning": read.reasoning}
    return own | {"answer_ref": logged_ref(row), "answered_by": PRODUCTION}


def _answered(store: Store, suite: Suite, picks: Sequence[Pick], wanted: pa.Table) -> list[Row]:
    named = [pick.answer.split(":")[1] for pick in picks if pick.answer.startswith("run:")]
    runs = [*(run.run_id for run in runs_as_of(store, suite)[:1]), *dict.fromkeys(named), ""]
    files = store.select(RESPONSES, suite.name, heldout=False)
    files = files.where(lambda file: file.keys["run_id"] in runs)
    successors = store.select(SUCCESSORS, suite.name)
    with store.sql(responses=files, wanted=wanted, successors=successors) as db:
        rows = fetch(db, _ANSWERED, runs=runs)
    for row in rows:
        row |= {"answer_ref": run_ref(row["run_id"], row["trial"]), "answered_by": row["candidate"]}
        if row["context"] is None:  # It retrieved nothing of its own, so it saw the case's.
            del row["context"]
    return rows


def _choose(ref: str, answers: list[Row]) -> Row | None:
    if ref == NO_ANSWER:
        return {}
    if ref in (ANY_LOGGED, ANY_CANDIDATE):
        kind = "row:" if ref == ANY_LOGGED else "run:"
        return min(answers, key=lambda row: not row["answer_ref"].startswith(kind), default={})
    own = (row for row in answers if row["answer_ref"] == ref.removesuffix(AS_FAILING))
    return next((row | {"answer_ref": ref} for row in own), None)


def _item(values: dict[str, Any]) -> Item:
    return Item(**{f.name: values[f.name] for f in fields(Item) if f.name in values})
