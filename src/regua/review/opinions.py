"""What reviewers have said so far: their failure modes, and where they disagree."""

from dataclasses import dataclass

from regua.common.who import who
from regua.ingest.cases.settled import decision_files
from regua.review.tables import ME, Row, fetch, open_decisions, published
from regua.store.memo import remembered
from regua.store.selection import Selection
from regua.store.store import Store
from regua.suite.model import Suite

_MODES = """
    SELECT failure_mode AS name, count(*) AS n FROM settled
    WHERE name IS NOT NULL GROUP BY name ORDER BY n DESC, name"""
_DISPUTES = "FROM disputes ORDER BY arose DESC, about"


@dataclass(frozen=True)
class Opinions:
    modes: dict[str, int]
    """Cases that reviewers put in each failure mode, commonest first; 0 for the suite's others."""
    disputes: list[Row]
    n_reviewed: int


def read_opinions(store: Store, suite: Suite) -> Opinions:
    """Of the dev split."""
    cases = published(store, suite, heldout=False)["cases"]
    files = [cases, *decision_files(store, suite.name, False).values()]
    named = [check.failure_mode for check in suite.checks.values()]
    return remembered(("opinions", suite.name), files, named, lambda: _read(store, suite, cases))


def heldout_disputes(store: Store, suite: Suite) -> list[Row]:
    with open_decisions(store, suite, heldout=True) as database:
        return fetch(database, _DISPUTES)


def _read(store: Store, suite: Suite, cases: Selection) -> Opinions:
    with open_decisions(store, suite, cases=cases) as database:
        modes = dict(database.execute(_MODES).fetchall())
        known = {
            name for (name,) in database.sql("SELECT DISTINCT failure_mode FROM cases").fetchall()
        }
        known |= {check.failure_mode for check in suite.checks.values()}
        unused = sorted(known - {None, *modes})
        disputes = fetch(database, _DISPUTES)
        [(n_reviewed,)] = database.sql("SELECT count(DISTINCT case_id) FROM labels").fetchall()
    return Opinions(modes | dict.fromkeys(unused, 0), disputes, n_reviewed)


def proposals(store: Store, suite: Suite, ids: list[str], *, heldout: bool = False) -> list[Row]:
    """Each reviewer's last review of these cases. `is_mine` marks the current reviewer's."""
    query = f"""
        SELECT case_id, decided_by, voter = {ME} AS is_mine, expected, failure_mode, note
        FROM reviews WHERE case_id IN $ids AND verdict <> 'skip'
        QUALIFY row_number() OVER (PARTITION BY case_id, voter ORDER BY decided_at DESC) = 1
        ORDER BY decided_at"""
    with open_decisions(store, suite, heldout=heldout) as database:
        return fetch(database, query, ids=[*ids, ""], me=who())
