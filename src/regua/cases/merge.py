"""Merges duplicate rows into cases, and settles each one's label."""

from datetime import date

import pyarrow as pa

from regua.feedback.stored import open_feedback
from regua.store.store import Store
from regua.store.tables.datasets import LABELS, RETIREMENTS, STANDING
from regua.suite.model import Suite

EARLIEST_ROWS = """
    SELECT case_id, first_seen,
           unnest(min({'input': input, 'context': context, 'metadata': metadata}))
    FROM feedback JOIN (SELECT case_id, min(moment) AS first_seen FROM feedback GROUP BY case_id)
        USING (case_id)
    WHERE moment = first_seen GROUP BY case_id, first_seen"""

_MERGE = f"""
WITH earliest AS ({EARLIEST_ROWS}),
tallies AS (
    SELECT case_id, count(*) AS occurrences, max(day) AS last_day, bool_or(curated) AS curated,
           bool_and(draft) AS draft,
           min(origin) AS origin,  -- production, if any row is
           ['up', 'neutral', 'down', 'escalated']
               [max(list_position(['up', 'neutral', 'down', 'escalated'], rating))] AS rating,
           list_sort(list(feedback_id))[:100] AS source_ids,
           list(DISTINCT group_id) FILTER (group_id IS NOT NULL) AS groups
    FROM feedback GROUP BY case_id),
-- What a model drafted has no say about a case that people also sent.
said AS (
    SELECT case_id, expected, expected_is_json, failure_mode FROM feedback
    WHERE NOT draft OR case_id IN (SELECT case_id FROM tallies WHERE draft)),
votes AS (
    SELECT case_id, 'source' AS label_source, expected, expected_is_json, count(*) AS n
    FROM said WHERE expected IS NOT NULL GROUP BY ALL
    UNION ALL
    SELECT case_id, 'upvoted', output, false, count(*)
    FROM feedback WHERE $accept_upvoted AND rating = 'up' AND output IS NOT NULL GROUP BY ALL),
voted AS (
    SELECT *, 2 * n <= sum(n) OVER (PARTITION BY case_id, label_source) AS tied
    FROM votes
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY label_source, n DESC) = 1),
modes AS (
    SELECT case_id, failure_mode FROM said WHERE failure_mode IS NOT NULL
    GROUP BY case_id, failure_mode
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY count(*) DESC, failure_mode) = 1),
-- A decision follows its case's text, so it outlives a change to the duplicate key.
texts AS (
    SELECT DISTINCT case_id, text_id FROM feedback
    WHERE text_id IN (SELECT text_id FROM labels UNION SELECT text_id FROM retirements)),
standing AS (FROM labels {STANDING}),
reviewed AS (
    SELECT case_id, arg_max(expected, decided_at) AS expected,
           arg_max(failure_mode, decided_at) AS failure_mode
    FROM (FROM standing UNION ALL BY NAME
          SELECT standing.* REPLACE (texts.case_id AS case_id)
          FROM standing JOIN texts USING (text_id))
    GROUP BY case_id),
withdrawn AS (
    SELECT case_id, arg_max(retired, decided_at) AS retired
    FROM (FROM retirements UNION ALL BY NAME
          SELECT retirements.* REPLACE (texts.case_id AS case_id)
          FROM retirements JOIN texts USING (text_id))
    GROUP BY case_id)
SELECT case_id, input, context, metadata, occurrences, last_day, origin, rating, source_ids, groups,
       coalesce(reviewed.expected, if(tied, NULL, voted.expected)) AS expected,
       -- A reviewer types text. It is JSON where the sources' labels are, so checks read it alike.
       coalesce(if(reviewed.expected IS NULL, NOT tied AND expected_is_json,
                   json_valid(reviewed.expected)
                   AND coalesce(expected_is_json, (SELECT bool_and(expected_is_json) FROM votes))),
                false) AS expected_is_json,
       CASE WHEN reviewed.expected IS NOT NULL THEN 'reviewer' WHEN NOT tied THEN label_source END
           AS label_source,
       coalesce(reviewed.expected IS NULL AND tied, false) AS disputed,
       coalesce(reviewed.failure_mode, modes.failure_mode) AS failure_mode,
       if(curated OR reviewed.case_id IS NOT NULL, 'chosen', 'sampled') AS selection,
       draft AND reviewed.case_id IS NULL AS is_draft,
       coalesce(retired, false) AS retired
FROM earliest JOIN tallies USING (case_id) LEFT JOIN voted USING (case_id)
    LEFT JOIN modes USING (case_id) LEFT JOIN reviewed USING (case_id)
    LEFT JOIN withdrawn USING (case_id)
"""


def count_cases(store: Store, suite: Suite, day: date) -> tuple[int, int]:
    """The rows up to this day's end, and the cases that they merge into."""
    with open_feedback(store, suite, day) as database:
        query = "SELECT count(*), count(DISTINCT case_id) FROM feedback"
        rows, cases = database.execute(query).fetchall()[0]
    return rows, cases


def merge_cases(store: Store, suite: Suite, day: date) -> pa.Table:
    """One row for each distinct case seen up to this day's end, with today's decisions."""
    decisions = {table.name: store.select(table, suite.name) for table in (LABELS, RETIREMENTS)}
    with open_feedback(store, suite, day, **decisions) as database:
        return database.sql(
            _MERGE, params={"accept_upvoted": suite.accept_upvoted}
        ).to_arrow_table()
