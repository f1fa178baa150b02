"""Merges duplicate rows into cases, and gives each one its label."""

from datetime import date

import pyarrow as pa

from regua.common.orders import LABEL_SOURCES, ORIGINS, RATINGS
from regua.common.replies import MAY_BE_WRAPPED, answer_text
from regua.ingest.cases.settled import read_settled
from regua.ingest.feedback.stored import open_feedback
from regua.store.store import Store
from regua.suite.model import Suite

_WRAPPED = """
SELECT DISTINCT output FROM (
    SELECT output FROM feedback WHERE rating = 'up'
    UNION ALL SELECT unnest(failed_answers) FROM settled)
WHERE $accept_upvoted AND regexp_matches(output, $wrapped)"""

_ANSWER_OF = """
CREATE MACRO answer_of(text) AS
coalesce((SELECT answer FROM readings WHERE readings.reply = text), text)"""

_LABEL = f"""
CREATE TABLE labelled AS
WITH tallies AS (
    SELECT case_id, count(*) AS occurrences, max(day) AS last_day, bool_or(curated) AS curated,
           bool_and(draft) AS draft,
           {ORIGINS.sql_first("origin")} AS origin,
           {RATINGS.sql_first("rating")} AS rating,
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
    SELECT case_id, 'upvoted', answer, false, count(*)
    FROM (SELECT case_id, answer_of(output) AS answer FROM feedback
          WHERE $accept_upvoted AND rating = 'up')
        ANTI JOIN (SELECT case_id, answer_of(output) AS answer
                   FROM (SELECT case_id, unnest(failed_answers) AS output FROM settled))
        USING (case_id, answer)
    WHERE answer <> '' GROUP BY ALL),
voted AS (
    SELECT *, 2 * n <= sum(n) OVER (PARTITION BY case_id, label_source) AS tied
    FROM votes
    QUALIFY row_number() OVER (
        PARTITION BY case_id ORDER BY {LABEL_SOURCES.sql_rank("label_source")}, n DESC) = 1),
modes AS (
    SELECT case_id, failure_mode FROM said WHERE failure_mode IS NOT NULL
    GROUP BY case_id, failure_mode
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY count(*) DESC, failure_mode) = 1),
reviewed AS (
    SELECT settled.* REPLACE (coalesce(
        settled.expected, if(coalesce(tied, $needs_label), passed_answer, NULL)) AS expected)
    FROM settled LEFT JOIN voted USING (case_id))
SELECT case_id, occurrences, last_day, origin, rating, source_ids, groups,
       coalesce(reviewed.expected, if(tied, NULL, voted.expected)) AS expected,
       -- A reviewer types text. It is JSON where the sources' labels are, so checks read it alike.
       coalesce(if(reviewed.expected IS NULL, NOT tied AND expected_is_json,
                   json_valid(reviewed.expected)
                   AND coalesce(expected_is_json, (SELECT bool_and(expected_is_json) FROM votes))),
                false) AS expected_is_json,
       CASE WHEN reviewed.expected IS NOT NULL THEN 'reviewer' WHEN NOT tied THEN label_source END
           AS label_source,
       coalesce(reviewed.expected IS NULL AND tied, false) AS tied,
       coalesce(disputed, false) AS disputed,
       coalesce(reviewed.failure_mode, modes.failure_mode) AS failure_mode,
       if(curated OR is_reviewed, 'chosen', 'sampled') AS selection,
       draft AND is_reviewed IS NOT true AS is_draft,
       coalesce(retired, false) AS retired
FROM tallies LEFT JOIN voted USING (case_id) LEFT JOIN modes USING (case_id)
    LEFT JOIN reviewed USING (case_id)"""

# A case is one real row: the earliest that has its label, or else the earliest. Ranking takes the
# light columns alone, and the texts are compared only among rows of one rank.
_MERGE = """
WITH ranked AS NOT MATERIALIZED (
    SELECT case_id, input, context, metadata, attachments, (
        (feedback.expected = labelled.expected
            OR CASE WHEN label_source = 'upvoted' AND feedback.rating = 'up'
                    THEN answer_of(output) = labelled.expected END)
        IS NOT true, moment) AS place
    FROM feedback JOIN labelled USING (case_id))
FROM (SELECT case_id, unnest(min({'input': input, 'context': context, 'metadata': metadata})),
             min(attachments) AS attachments
      FROM ranked SEMI JOIN (SELECT case_id, min(place) AS place FROM ranked GROUP BY case_id)
          USING (case_id, place)
      GROUP BY case_id)
JOIN labelled USING (case_id)"""

EARLIEST_ROWS = """
    SELECT case_id, first_seen,
           unnest(min({'input': input, 'context': context, 'metadata': metadata}))
    FROM feedback JOIN (SELECT case_id, min(moment) AS first_seen FROM feedback GROUP BY case_id)
        USING (case_id)
    WHERE moment = first_seen GROUP BY case_id, first_seen"""


def count_cases(store: Store, suite: Suite, day: date) -> tuple[int, int]:
    """The rows up to this day's end, and the cases that they merge into."""
    with open_feedback(store, suite, day) as database:
        query = "SELECT count(*), count(DISTINCT case_id) FROM feedback"
        [(rows, cases)] = database.execute(query).fetchall()
    return rows, cases


def merge_cases(store: Store, suite: Suite, day: date) -> pa.Table:
    """One row for each distinct case seen up to this day's end, with today's decisions."""
    rules = {"accept_upvoted": suite.accept_upvoted, "needs_label": "expected" in suite.required}
    with open_feedback(store, suite, day, settled=read_settled(store, suite.name)) as database:
        asked = {"accept_upvoted": suite.accept_upvoted, "wrapped": MAY_BE_WRAPPED}
        replies = database.sql(_WRAPPED, params=asked).to_arrow_table()["output"]
        answers = pa.array(map(answer_text, replies.to_pylist()), pa.string())
        database.register("readings", pa.table({"reply": replies, "answer": answers}))
        database.execute(_ANSWER_OF)
        database.execute(_LABEL, rules)
        return database.sql(_MERGE).to_arrow_table()
