"""Follows a case to its new id, when `dedupe` changes or its text is read in a better way."""

import re
from collections.abc import Mapping

import duckdb
import pyarrow as pa

from regua.common.chats import current_input
from regua.common.values import as_input, as_structure, read_structure
from regua.ingest.feedback.keys import case_id
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import (
    AWAITING_REVIEW,
    CASES,
    LABELS,
    RETIREMENTS,
    ROW_LINK,
    SUCCESSORS,
)
from regua.store.tables.review import REVIEWS
from regua.store.transaction import Transaction
from regua.suite.model import Suite

Renamed = list[tuple[str, str]]
"""Pairs of a case's id and its successor's."""

_GONE = "SELECT case_id FROM splits ANTI JOIN feedback USING (case_id)"

_STORED_TEXTS = f"""
    SELECT case_id, unnest(any_value({{'input': input, 'context': context}}))
    FROM (FROM cases UNION ALL BY NAME FROM awaiting_review UNION ALL BY NAME FROM reviews)
    WHERE input IS NOT NULL AND case_id IN ({_GONE}) GROUP BY case_id"""

# Each row that has just moved from one case to another.
_MOVED_ROWS = f"""
    SELECT DISTINCT before.case_id, feedback.case_id, source
    FROM feedback SEMI JOIN unseen ON (unseen.case_id, unseen.link) = (feedback.case_id, {ROW_LINK})
        JOIN (SELECT link, arg_max(case_id, assigned_at) AS case_id
              FROM links JOIN splits USING (case_id) GROUP BY link) before
        ON before.link = {ROW_LINK}
    WHERE before.case_id IN ({_GONE})"""

# A decision follows the text that it was about. Its own id keeps it too, while that is a case.
_FOLLOW = """
    WITH texts AS (SELECT DISTINCT case_id AS successor, text_id FROM feedback),
    claims AS (
        SELECT case_id, text_id
        FROM (FROM labels UNION ALL BY NAME FROM retirements UNION ALL BY NAME FROM successors)
        UNION SELECT case_id, min(text_id) FROM renamed JOIN texts USING (successor)
        GROUP BY case_id, successor),
    found AS (
        SELECT case_id, successor, text_id FROM claims JOIN texts USING (text_id)
        UNION SELECT case_id, successor, text_id FROM successors ANTI JOIN texts USING (text_id)
        WHERE text_id IS NOT NULL),
    moved AS (FROM found WHERE case_id IN (SELECT case_id FROM found WHERE successor <> case_id))
    FROM moved
    UNION SELECT case_id, case_id, NULL FROM moved WHERE case_id IN (SELECT successor FROM texts)
    ORDER BY ALL"""


def relations(store: Store, suite: str, *, with_texts: bool) -> dict[str, Selection]:
    """What this module's queries read, beside `feedback`, `splits`, `links` and `unseen`."""
    tables = [LABELS, RETIREMENTS, SUCCESSORS, *[CASES, AWAITING_REVIEW, REVIEWS] * with_texts]
    return {table.name: store.select(table, suite) for table in tables}


def follow_decisions(
    store: Store,
    transaction: Transaction,
    database: duckdb.DuckDBPyConnection,
    suite: str,
    renamed: Renamed,
) -> None:
    """Brings the `successors` table up to date."""
    ids = pa.schema([("case_id", pa.string()), ("successor", pa.string())])
    rows = [{"case_id": old, "successor": new} for old, new in renamed]
    database.register("renamed", pa.Table.from_pylist(rows, ids))
    found, stored = database.sql(_FOLLOW).to_arrow_table(), store.select(SUCCESSORS, suite)
    if found.to_pylist() != list(stored.rows(found.column_names)):
        transaction.supersede(stored)
        transaction.write(SUCCESSORS, suite, found)


def read_anew(
    database: duckdb.DuckDBPyConnection,
    suite: Suite,
    old_words: Mapping[str, str],
    new_words: Mapping[str, str],
) -> Renamed:
    """The cases of an earlier release that have another id, now that their chats are read.

    A row that was edited at its source is another case, and must not take over the reviews.
    """
    renamed, with_text = set(), set()
    for batch in database.sql(_STORED_TEXTS).to_arrow_reader(1024):
        for old, input, context in zip(*batch.to_pydict().values(), strict=True):
            with_text.add(old)
            read = current_input(input), read_structure(context)
            if read != (as_input(input), as_structure(context)):
                renamed.add((old, case_id(*read, suite.dedupe)))
    renamed = {(old, new) for old, new in renamed if new in new_words}
    # These sources' inputs are put together from turns or spans, which no version holds.
    assembled = {s.label for s in suite.sources if s.unit != "trace" or s.holds_traces}
    for old, new, source in database.execute(_MOVED_ROWS).fetchall():
        if (old not in with_text or source in assembled) and _says(old_words[old], new_words[new]):
            renamed.add((old, new))
    return sorted(renamed)


def _says(old: str, new: str) -> bool:
    """A layout that was not understood gave no words, or gave them among its JSON's keys."""
    return not old or " ".join(re.findall(r"\w+", new)) in old
