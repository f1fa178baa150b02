"""What reviewers have said so far: their failure modes, and where they disagree."""

from dataclasses import dataclass

from regua.review.memo import remembered
from regua.review.tables import Row, decision_files, fetch, open_decisions, published
from regua.store.selection import Selection
from regua.store.store import Store
from regua.suite.model import Suite

# A dispute lasts until a strict majority holds the verdict, or the label that is in force.
DISPUTES = """
    WITH said AS (
        SELECT case_id, answer_hash AS topic, answer_ref, decided_by, decided_at, verdict AS opinion
        FROM reviews WHERE verdict IN ('pass', 'fail')
        UNION ALL SELECT case_id, NULL, NULL, decided_by, decided_at, expected
        FROM labels WHERE expected IS NOT NULL),
    held AS (
        SELECT *, min(decided_at) OVER (PARTITION BY case_id, topic, decided_by, opinion) AS since
        FROM said QUALIFY decided_at = max(decided_at) OVER (
            PARTITION BY case_id, topic, decided_by)),
    backed AS (SELECT *, count(*) OVER (PARTITION BY case_id, topic, opinion) AS n FROM held)
    SELECT case_id, topic IS NULL AS is_label, max(answer_ref) AS answer_ref, max(since) AS arose,
           list({'reviewer': decided_by, 'opinion': opinion} ORDER BY decided_at) AS opinions
    FROM backed ANTI JOIN retired USING (case_id) GROUP BY case_id, topic
    HAVING 2 * if(topic IS NULL, arg_max(n, decided_at), max(n)) <= count(*)"""

_MODES = """
    SELECT failure_mode AS name, count(*) AS n FROM (
        SELECT arg_max(failure_mode, decided_at) AS failure_mode FROM labels GROUP BY case_id)
    WHERE name IS NOT NULL GROUP BY name ORDER BY n DESC, name"""


@dataclass(frozen=True)
class Opinions:
    modes: dict[str, int]
    """Cases that reviewers put in each failure mode, commonest first; 0 for the suite's others."""
    disputes: list[Row]
    n_reviewed: int


def read_opinions(store: Store, suite: Suite) -> Opinions:
    """Of the dev side."""
    cases = published(store, suite, heldout=False)["cases"]
    files = [cases, *decision_files(store, suite).values()]
    named = [check.failure_mode for check in suite.checks.values()]
    return remembered(("opinions", suite.name), files, named, lambda: _read(store, suite, cases))


def _read(store: Store, suite: Suite, cases: Selection) -> Opinions:
    with open_decisions(store, suite, cases=cases) as database:
        modes = dict(database.execute(_MODES).fetchall())
        known = {
            name for (name,) in database.sql("SELECT DISTINCT failure_mode FROM cases").fetchall()
        }
        known |= {check.failure_mode for check in suite.checks.values()}
        unused = sorted(known - {None, *modes})
        disputes = fetch(database, f"{DISPUTES} ORDER BY arose DESC")
        [(n_reviewed,)] = database.sql("SELECT count(DISTINCT case_id) FROM labels").fetchall()
    return Opinions(modes | dict.fromkeys(unused, 0), disputes, n_reviewed)
