"""What reviewers have settled on. The build, the queue, calibration and the views all read this.

Each reviewer has one vote on each question: whether an answer passes, whether a case stays, and
what its label is. A strict majority settles a question, and anything less is a dispute.
"""

import duckdb

from regua.store.schema import CASE_ID, SUITE, Column, Table
from regua.store.tables.datasets import LABELS, RETIREMENTS, STANDING, SUCCESSORS
from regua.store.tables.review import REVIEWS

STORED = {f"stored_{table.name}": table for table in (LABELS, REVIEWS, RETIREMENTS, SUCCESSORS)}
"""The relations that the steps read."""

SETTLED_LABELS = Table(
    "settled_labels",
    (
        SUITE,
        CASE_ID,
        Column("expected", "VARCHAR", "The label that a strict majority of its labellers gave."),
        Column("failure_mode", "VARCHAR", "The failure mode that most of its reviewers named."),
        Column("retired", "BOOLEAN", "Whether it is left out of future versions."),
        Column("disputed", "BOOLEAN", "Whether it waits until its reviewers agree."),
    ),
)


def folded(text: str) -> str:
    """SQL for a name or a label without its case and spacing, so that Bob and bob are one."""
    return rf"trim(regexp_replace(lower(nfc_normalize({text})), '[\s\pZ]+', ' ', 'g'))"


def _followed(rows: str) -> str:
    """These decisions, each under the id that its case has today."""
    return f"""
        SELECT decision.* REPLACE (coalesce(successor, case_id) AS case_id),
               case_id AS decided_on, {folded("decided_by")} AS voter
        FROM ({rows}) decision
        LEFT JOIN (SELECT DISTINCT suite, case_id, successor FROM stored_successors)
            USING (suite, case_id)"""


_WITHOUT_JSON_SPACING = "if(json_valid(expected), json(expected)::VARCHAR, expected)"
_MAJORITY = "if(2 * max(n) > count(*), arg_max(opinion, (n, decided_at)), NULL)"
_OPINIONS = """max(answer_ref) AS answer_ref, max(since) AS arose,
    list({'reviewer': decided_by, 'opinion': opinion} ORDER BY decided_at) AS opinions"""

# A verdict's topic is its answer's hash. That of keep and drop is '', the case itself.
_STEPS = {
    "replaced": """
        SELECT replaces AS review_id FROM stored_reviews WHERE replaces IS NOT NULL
            AND review_id NOT IN (SELECT review_id FROM stored_reviews WHERE undone)""",
    "reviews": _followed(f"FROM stored_reviews ANTI JOIN replaced USING (review_id) {STANDING}"),
    "labels": _followed(f"FROM stored_labels ANTI JOIN replaced USING (review_id) {STANDING}"),
    "retirements": _followed("FROM stored_retirements"),
    "latest_verdicts": """
        FROM reviews WHERE verdict <> 'skip' QUALIFY row_number() OVER (
            PARTITION BY suite, case_id, answer_hash, voter ORDER BY decided_at DESC) = 1""",
    # A drop is stored in both tables. What is left is `regua dataset retire`, and its --undo.
    "last_order": """
        FROM retirements ANTI JOIN (
            SELECT suite, case_id AS decided_on, decided_by, decided_at FROM stored_reviews
        ) USING (suite, decided_on, decided_by, decided_at)
        QUALIFY row_number() OVER (PARTITION BY suite, case_id ORDER BY decided_at DESC) = 1""",
    # A reviewer who changes their verdict withdraws the earlier ones, with their labels.
    "held": """
        FROM (SELECT *, arg_max(verdict, decided_at) OVER (
                  PARTITION BY suite, case_id, topic, voter) AS final
              FROM (SELECT suite, case_id, voter, decided_by, decided_at, review_id, verdict,
                           answer_ref, output, may_label,
                           if(verdict IN ('keep', 'drop'), '', answer_hash) AS topic
                    FROM reviews WHERE verdict <> 'skip'))
        QUALIFY decided_at > coalesce(max(if(verdict = final, NULL, decided_at)) OVER (
            PARTITION BY suite, case_id, topic, voter), '-infinity')""",
    # An order sets aside every earlier keep and drop. One to retire is then its author's vote.
    "votes": """
        SELECT *, count(*) OVER (PARTITION BY suite, case_id, topic, opinion) AS n FROM (
            SELECT suite, case_id, topic, arg_max(verdict, decided_at) AS opinion,
                   arg_max(decided_by, decided_at) AS decided_by, max(decided_at) AS decided_at,
                   min(decided_at) AS since, max(answer_ref) AS answer_ref,
                   any_value(output) AS output, bool_or(may_label) AS may_label
            FROM (SELECT held.* FROM held LEFT JOIN last_order USING (suite, case_id)
                  WHERE topic <> '' OR (last_order.decided_at > held.decided_at) IS NOT true
                  UNION ALL BY NAME
                  SELECT suite, case_id, voter, decided_by, decided_at, '' AS topic,
                         'drop' AS verdict FROM last_order WHERE retired)
            GROUP BY suite, case_id, topic, voter)""",
    "verdicts": f"""
        SELECT suite, case_id, topic, {_MAJORITY} AS majority, {_OPINIONS},
               any_value(output) AS output, bool_or(may_label) AS may_label,
               min(since) AS first_at
        FROM votes GROUP BY suite, case_id, topic""",
    # What came with an outvoted verdict is void, and with a disputed one it is pending.
    "proposals": """
        SELECT labels.*, held.verdict, held.answer_ref,
               coalesce(topic <> '' AND majority IS NULL, false) AS is_pending
        FROM labels LEFT JOIN held USING (suite, case_id, review_id)
            LEFT JOIN verdicts USING (suite, case_id, topic)
        WHERE review_id IS NULL OR topic = '' OR held.verdict = coalesce(majority, held.verdict)""",
    "label_votes": f"""
        SELECT *, count(*) OVER backers AS n,
               -- A label that both sides of a dispute gave holds whichever side wins.
               bool_or(NOT is_pending) OVER backers
                   OR min(verdict) OVER backers <> max(verdict) OVER backers AS is_firm
        FROM (SELECT *, expected AS opinion, {folded(_WITHOUT_JSON_SPACING)} AS gist,
              min(decided_at) OVER (PARTITION BY suite, case_id, voter, expected) AS since
              FROM proposals WHERE expected IS NOT NULL QUALIFY row_number() OVER (
                  PARTITION BY suite, case_id, voter ORDER BY decided_at DESC) = 1)
        WINDOW backers AS (PARTITION BY suite, case_id, gist)""",
    "label_tallies": f"""
        SELECT suite, case_id, {_MAJORITY} AS majority, {_OPINIONS},
               if(arg_max(is_firm, n), majority, NULL) AS expected
        FROM label_votes GROUP BY suite, case_id""",
    # A failure mode decides no score, so a tie does not hold its case back.
    "modes": """
        SELECT suite, case_id, arg_max(failure_mode, (n, decided_at)) AS failure_mode
        FROM (SELECT *, count(*) OVER (PARTITION BY suite, case_id, failure_mode) AS n
              FROM (FROM proposals WHERE failure_mode IS NOT NULL AND NOT is_pending
                    QUALIFY row_number() OVER (
                        PARTITION BY suite, case_id, voter ORDER BY decided_at DESC) = 1))
        GROUP BY suite, case_id""",
    "settled": """
        SELECT suite, case_id, any_value(expected) AS expected,
               any_value(failure_mode) AS failure_mode, count(is_reviewed) > 0 AS is_reviewed,
               coalesce(bool_or(majority = 'drop'), false) AS retired,
               coalesce(bool_or(is_open), false) AND NOT retired AS disputed,
               arg_min(output, first_at) FILTER (majority = 'pass' AND may_label) AS passed_answer,
               list(output) FILTER (majority = 'fail' AND output IS NOT NULL) AS failed_answers
        FROM (SELECT *, topic = '' AND majority IS NULL AS is_open FROM verdicts
              UNION ALL BY NAME
              SELECT suite, case_id, expected, expected IS NULL AS is_open FROM label_tallies
              UNION ALL BY NAME FROM modes
              UNION ALL BY NAME SELECT suite, case_id, true AS is_reviewed FROM labels)
        GROUP BY suite, case_id""",
    "disputes": """
        SELECT suite, case_id, about, answer_ref, arose, opinions
        FROM (SELECT *, if(topic = '', 'case', 'answer') AS about FROM verdicts
              UNION ALL BY NAME SELECT *, 'label' AS about FROM label_tallies)
        WHERE majority IS NULL
            AND (suite, case_id) NOT IN (
                SELECT (suite, case_id) FROM verdicts WHERE majority = 'drop')""",
}


def settlement_query(step: str, stored: dict[str, str]) -> str:
    """One step as a single query, given a subquery for each of `STORED`."""
    steps = list(_STEPS.items())[: list(_STEPS).index(step) + 1]
    named = [*((name, f"FROM {rows}") for name, rows in stored.items()), *steps]
    return f"WITH {', '.join(f'{name} AS ({query})' for name, query in named)} FROM {step}"


def settle(database: duckdb.DuckDBPyConnection) -> None:
    """Makes a table of each step, in a database that has the relations of `STORED`."""
    database.execute(";".join(f"CREATE TABLE {name} AS {sql}" for name, sql in _STEPS.items()))
