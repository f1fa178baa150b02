"""Which cases wait for a reviewer, and in what order."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pyarrow as pa

from regua.common import clock
from regua.common.who import who
from regua.review.failures import failing_answers, recent_scores
from regua.review.items import ANY_CANDIDATE, ANY_LOGGED, AS_FAILING, NO_ANSWER, Pick
from regua.review.tables import (
    ME,
    can_read_feedback,
    fetch,
    open_decisions,
    published,
    query_feedback,
    runs_as_of,
)
from regua.store.memo import remembered
from regua.store.store import Store
from regua.store.tables.feedback import FEEDBACK, FEEDBACK_TEXT, LATEST_ROW
from regua.store.tables.runs import SCORES
from regua.suite.model import Suite

GROUPS = {
    "complaint": "Thumbs-down and escalations",
    "disputed": "Disputed labels",
    "unlabelled": "Unlabelled cases",
    "suspect": "Suspect labels",
    "production": "Failing in production",
    "failures": "Failures, by cause",
    "checks": "Checks disagree",
    "sample": "Random sample",
}
SAMPLE_SIZE = 20
"""Of the random sample, and of each of the two groups of failures."""
SKIP_LASTS = timedelta(days=7)

_POOL = f"""
    WITH known AS (
        SELECT case_id, any_value(reason) AS reason
        FROM (SELECT case_id, reason FROM (FROM cases UNION ALL BY NAME FROM waiting)
              WHERE input IS NOT NULL AND split = $split
              UNION ALL SELECT case_id, NULL FROM complaints
              UNION ALL SELECT case_id, NULL FROM failing WHERE kind = 'production')
        GROUP BY case_id),
    heard AS (
        SELECT case_id, count(*) AS occurrences,
               max(least(time, first_pulled_at)) FILTER (rating IN ('down', 'escalated'))
                   AS complained_at
        FROM (FROM feedback {LATEST_ROW}) GROUP BY case_id),
    mixed AS (
        SELECT case_id, arg_min('run:' || run_id || ':' || trial,
                                (list_position($runs, run_id), trial)) AS mixed_ref
        FROM (SELECT run_id, case_id, trial FROM scores GROUP BY ALL
              HAVING bool_or(status = 'pass') AND bool_or(status = 'fail'))
        GROUP BY case_id)
    FROM known LEFT JOIN heard USING (case_id) LEFT JOIN mixed USING (case_id)"""

_QUEUE = f"""
    CREATE TABLE queue AS
    WITH given AS (
        SELECT case_id, min(decided_at) AS first_at, max(decided_at) AS last_at
        FROM labels GROUP BY case_id),
    known AS (
        SELECT case_id, retired, failure_mode IS NOT NULL AS has_mode,
               disputed OR coalesce(expected, passed_answer) IS NOT NULL AS has_label
        FROM settled),
    mine AS (
        SELECT case_id, max(decided_at) AS mine_at
        FROM (FROM labels UNION ALL BY NAME FROM reviews WHERE verdict = 'drop')
        WHERE voter = {ME} GROUP BY case_id),
    unheard AS (
        SELECT case_id, coalesce(max(answer_ref) FILTER (about = 'case'),
                                 max(answer_ref) FILTER (about = 'answer'), max(answer_ref))
                   AS disputed_ref
        FROM disputes LEFT JOIN mine USING (case_id)
        WHERE mine_at IS NULL OR mine_at < arose GROUP BY case_id),
    sorted AS (
        SELECT *, CASE
            WHEN $is_dev AND complained_at > coalesce(last_at, '-infinity') THEN 'complaint'
            WHEN unheard.case_id IS NOT NULL THEN 'disputed'
            WHEN reason = 'its labels are tied' AND has_label IS NOT true THEN 'disputed'
            WHEN reason = 'it has no expected' AND has_label IS NOT true
                OR reason = 'it has no failure_mode' AND has_mode IS NOT true
                OR reason = 'it is a draft' AND last_at IS NULL THEN 'unlabelled'
            WHEN mixed_ref IS NOT NULL AND last_at IS NULL THEN 'checks' END AS need
        FROM pool LEFT JOIN known USING (case_id) LEFT JOIN given USING (case_id)
            LEFT JOIN unheard USING (case_id)
        WHERE retired IS NOT true),
    -- Today's reviews keep their places in each draw, so that it comes to an end.
    drawn AS (
        SELECT case_id, last_at FROM sorted
        WHERE $is_dev AND coalesce(reason, complained_at::VARCHAR, mixed_ref) IS NULL
            AND coalesce(first_at, 'infinity') >= $today
        ORDER BY md5(case_id || $today::VARCHAR) LIMIT {SAMPLE_SIZE}),
    -- The random sample keeps its failures, or it would be no fair measure of a judge. With several
    -- checks nearly every failure is one on which they disagree, so that group keeps only some.
    spared AS (
        SELECT case_id FROM drawn UNION ALL
        (SELECT case_id FROM pool WHERE mixed_ref IS NOT NULL ORDER BY 1 LIMIT {SAMPLE_SIZE})),
    unread AS (
        SELECT case_id, last_at, kind, cause, ref, rank FROM failing JOIN sorted USING (case_id)
        WHERE coalesce(first_at, 'infinity') >= $today
            AND (kind = 'suspect' OR coalesce(reason, complained_at::VARCHAR) IS NULL
                                     AND case_id NOT IN (FROM spared))
        QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY rank) = 1),
    -- One of each cause, then a second of each, and so on.
    spread AS (
        SELECT *, row_number() OVER (PARTITION BY kind ORDER BY nth, rank) AS turn
        FROM (SELECT *, row_number() OVER (PARTITION BY kind, cause ORDER BY rank) AS nth
              FROM unread)
        QUALIFY kind = 'suspect' OR turn <= {SAMPLE_SIZE})
    SELECT case_id, coalesce(occurrences, 1) AS occurrences,
           CASE WHEN need = 'checks' AND kind IS NOT NULL THEN kind
                ELSE coalesce(need, kind, 'sample') END AS "group",
           if("group" = kind, turn, 0) AS turn,
           CASE WHEN NOT $is_dev THEN '{NO_ANSWER}'
                WHEN "group" = kind THEN ref || '{AS_FAILING}'
                WHEN need IS NULL THEN '{ANY_CANDIDATE}'
                WHEN need = 'checks' THEN mixed_ref
                WHEN need = 'disputed' THEN coalesce(disputed_ref, '{ANY_LOGGED}')
                ELSE '{ANY_LOGGED}' END AS answer
    FROM sorted
        LEFT JOIN (SELECT * EXCLUDE last_at FROM spread WHERE last_at IS NULL) USING (case_id)
    WHERE (coalesce(need, kind) IS NOT NULL
           OR case_id IN (SELECT case_id FROM drawn WHERE last_at IS NULL))
        AND case_id NOT IN (
            SELECT case_id FROM reviews
            WHERE verdict = 'skip' AND voter = {ME} AND decided_at > $skipped)"""


@dataclass(frozen=True)
class Entry:
    """One case's place in the review queue."""

    case_id: str
    group: str
    occurrences: int
    answer: str

    @property
    def pick(self) -> Pick:
        return Pick(self.case_id, self.answer)


@dataclass(frozen=True)
class Queue:
    counts: dict[str, int]
    """By group, in order."""
    entries: list[Entry]
    """The first few."""


def read_queue(
    store: Store, suite: Suite, limit: int, group: str | None = None, *, heldout: bool = False
) -> Queue:
    """This reviewer's queue. It holds no text. The held-out one has only labels to settle."""
    values = {"me": who(), "is_dev": not heldout, "today": clock.midnight(clock.today())}
    with open_decisions(store, suite, heldout=heldout, **_pool(store, suite, heldout)) as db:
        db.execute(_QUEUE, values | {"skipped": clock.now() - SKIP_LASTS})
        counts = dict(db.execute('SELECT "group", count(*) FROM queue GROUP BY ALL').fetchall())
        first = """SELECT * EXCLUDE turn FROM queue WHERE "group" = coalesce($group, "group")
            ORDER BY list_position($order, "group"), turn, occurrences DESC, case_id LIMIT $limit"""
        rows = fetch(db, first, group=group, order=list(GROUPS), limit=limit)
    return Queue({name: counts.get(name, 0) for name in GROUPS}, [Entry(**row) for row in rows])


def _pool(store: Store, suite: Suite, heldout: bool) -> dict[str, Any]:
    """All that the queue needs to know of each case, and that a review does not change."""
    results = [] if heldout else runs_as_of(store, suite)
    runs = [run.run_id for run in results]
    scores = store.select(SCORES, suite.name, heldout=False)
    tables = published(store, suite, heldout=heldout) | {
        "feedback": store.select(FEEDBACK, suite.name),
        "scores": scores.where(lambda file: file.keys["run_id"] in runs),
    }

    def read() -> dict[str, pa.Table]:
        # These are reviewed even when max_cases or max_age has left them out of the version.
        query = "SELECT DISTINCT case_id FROM dev_feedback WHERE rating IN ('down', 'escalated')"
        rows = [] if heldout else query_feedback(store, suite, query)
        complaints = pa.Table.from_pylist(rows, pa.schema([("case_id", pa.string())]))
        sees_rows = not heldout and can_read_feedback(store, suite)
        failing = failing_answers(store, suite, results, with_production=sees_rows)
        with store.sql(**tables, complaints=complaints, failing=failing) as database:
            values = {"split": "heldout" if heldout else "dev", "runs": [*runs, ""]}
            return {"pool": database.sql(_POOL, params=values).to_arrow_table(), "failing": failing}

    files = [*tables.values(), store.select(FEEDBACK_TEXT, suite.name), recent_scores(store, suite)]
    settings = (runs, [source.label for source in suite.sources], can_read_feedback(store, suite))
    return remembered(("pool", suite.name, heldout), files, settings, read)
