"""The ledger of splits: each case's family, and whether that is dev or held-out, for ever."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import duckdb

from regua.common import clock
from regua.common.orders import SPLIT_NAMES
from regua.common.progress import Progress
from regua.common.values import as_input, as_text, from_json, user_words
from regua.files.rows import dig
from regua.ingest.cases.former import former_splits
from regua.ingest.cases.merge import EARLIEST_ROWS
from regua.ingest.cases.near import near_pairs, sketch_method, words_of
from regua.ingest.cases.pins import note_overruled_pins
from regua.ingest.cases.placement import (
    Entry,
    Pairs,
    draw_families_again,
    is_dominant,
    note_leaks,
    place,
    split_of,
)
from regua.ingest.cases.successors import Renamed, follow_decisions, read_anew, relations
from regua.ingest.cases.ties import Ties
from regua.ingest.feedback.stored import open_feedback
from regua.store.memo import forget, remembered
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import (
    GROUP_LINK,
    LABELS,
    LINKS,
    RETIREMENTS,
    ROW_LINK,
    SPLITS,
    SUCCESSORS,
)
from regua.store.tables.feedback import FEEDBACK_TEXT
from regua.store.transaction import Transaction
from regua.suite.model import Suite

# Raise it when the same rows give other ids or words. The ledger then catches up, once.
_READING = 2

FindAlike = Callable[[Sequence[tuple[str, str]], int], Pairs]
"""Of these ids and texts, the paraphrases in which one is past the first so many."""


def ledger(store: Store, suite: str) -> Selection:
    """One row a case. A new `family` or method appends a whole new ledger, with the same splits."""
    files = store.select(SPLITS, suite)
    starts = [index for index, file in enumerate(files.files) if file.keys["whole"]]
    return replace(files, files=files.files[max(starts, default=0) :])


def assign_splits(
    store: Store, suite: Suite, progress: Progress, find_alike: FindAlike | None
) -> Counter[str]:
    """Gives a split to every stored case that has none, and counts them by split.

    It looks at all days at once, so the order of a backfill cannot change a split.
    """
    method = {"rule": suite.family.fingerprint(), "reading": _READING}
    method["sketching"] = sketch_method(suite.family.threshold)

    def relate(entries: list[Entry], known: int) -> Pairs:
        texts, sketches = [e.words for e in entries], [e.sketch for e in entries]
        near = near_pairs(texts, suite.family.threshold, known, sketches)
        for entry, sketch in zip(entries, near.sketches, strict=True):
            entry.sketch = sketch
        alike = find_alike([(e.case_id, e.words) for e in entries], known) if find_alike else []
        return [*zip(near.left, near.right, strict=True), *alike]

    def work(transaction: Transaction) -> Counter[str]:
        transaction.depends_on(suite.name, SPLITS, LINKS, SUCCESSORS, FEEDBACK_TEXT)
        splits, links = ledger(store, suite.name), store.select(LINKS, suite.name)
        last = splits.files[-1].keys if splits else method
        stale = {key for key, value in method.items() if last.get(key) != value}
        regroup, is_outdated, whole = "rule" in stale, "reading" in stale, bool(stale)
        others = relations(store, suite.name, with_texts=is_outdated)
        with open_feedback(
            store, suite, "any day", splits=splits, links=links, **others
        ) as database:
            if (unseen := _unseen_links(database)).num_rows:
                transaction.write(LINKS, suite.name, unseen, heldout=True)
            new, words = _read_cases(database, suite, everything=whole)
            columns = ["case_id", "words", "split", "family_id", *["joins"] * (not regroup)]
            columns += ["sketch"] * (not whole)
            known = [Entry(**row) for row in splits.rows(columns)] if new or whole else []
            old_words = {entry.case_id: entry.words for entry in known if is_outdated}
            renamed = read_anew(database, suite, old_words, words) if is_outdated else []
            follow_decisions(store, transaction, database, suite.name, renamed)
            if not (new or whole):
                return Counter()
            for entry in known if whole else ():
                entry.words = words.get(entry.case_id, entry.words)
            ties = Ties(database, is_dominant)
            for entry in new + known * regroup:
                entry.words *= not ties.is_about_an_attachment(entry.case_id)
            new = _inherit(known, new, renamed)
            if not splits and (
                former := former_splits(store, suite, {e.case_id for e in new}, progress)
            ):
                known = [replace(e, split=former[e.case_id]) for e in new if e.case_id in former]
                new, regroup, whole = [e for e in new if e.case_id not in former], True, True
            if regroup:
                draw_families_again(known, _linked(database, known, 0), relate, ties)
                note_leaks(known, relate, suite, progress)
            linked = _linked(database, known + new, len(known))
        place(known, new, linked, relate, ties, suite, progress)
        now = clock.now()
        rows = (
            {name: getattr(entry, name) for name in entry.__slots__} | {"assigned_at": now}
            for entry in (known + new if whole else new)
        )
        transaction.write(SPLITS, suite.name, rows, heldout=True, whole=whole, **method)
        return Counter(str(entry.split) for entry in new)

    # Every day of a backfill asks, and the answer is the same until one of these changes.
    given = [store.select(table, suite.name) for table in (FEEDBACK_TEXT, LABELS, RETIREMENTS)]
    sources = [(s.label, s.split, s.curated, s.drafts, s.origin) for s in suite.sources]
    ruled = ledger(store, suite.name).last().files
    name = ("splits", store, suite.name)
    if any(file.keys["rule"] != method["rule"] for file in ruled):
        forget(name)
    new_cases: Counter[str] = Counter()

    def assign() -> None:
        new_cases.update(store.update(work))
        note_overruled_pins(store, suite, ledger(store, suite.name), progress)

    remembered(name, given, [method, sources], assign)
    return new_cases


def _inherit(known: list[Entry], new: list[Entry], renamed: Renamed) -> list[Entry]:
    """Makes each successor a known case, where its old ids were. Returns the other new ones."""
    by_id, before = {entry.case_id: entry for entry in known if renamed}, defaultdict(list)
    for old, successor in renamed:
        before[successor].append(by_id[old])
    for entry in new:
        if olds := before.get(entry.case_id):
            entry.split, families = split_of([entry], olds, 0)
            joined = {name for old in olds if old.split == entry.split for name in old.joins}
            entry.family_id, entry.joins = families[0], sorted(joined.union(families[1:]))
            known.append(entry)
    return [entry for entry in new if entry.case_id not in before]


def _unseen_links(database: duckdb.DuckDBPyConnection) -> Any:
    database.execute(f"""
        CREATE TABLE unseen AS
        (SELECT case_id, {ROW_LINK} AS link FROM feedback
         UNION SELECT case_id, {GROUP_LINK} FROM feedback WHERE group_id IS NOT NULL
         -- A group that is a case's id holds that case too.
         UNION SELECT group_id, {GROUP_LINK} FROM feedback
         WHERE group_id IN (SELECT case_id FROM splits))
        EXCEPT SELECT case_id, link FROM links""")
    return database.sql("FROM unseen").to_arrow_table()


def _read_cases(
    database: duckdb.DuckDBPyConnection, suite: Suite, *, everything: bool
) -> tuple[list[Entry], dict[str, str]]:
    """The new cases, oldest first; and with `everything`, the words of all that have rows."""
    query = f"""
        WITH feedback AS (
            FROM main.feedback WHERE $everything OR case_id NOT IN (SELECT case_id FROM splits))
        SELECT *, case_id IN (SELECT case_id FROM splits) AS known
        FROM ({EARLIEST_ROWS})
        JOIN (SELECT case_id, {SPLIT_NAMES.sql_first("pin")} AS pin FROM feedback GROUP BY case_id)
            USING (case_id)
        ORDER BY first_seen, case_id"""
    new, rewritten = [], {}
    for batch in database.sql(query, params={"everything": everything}).to_arrow_reader(256):
        for case in batch.to_pylist():
            words = words_of(_family_text(case, suite.family.field))
            if everything:
                rewritten[case["case_id"]] = words
            if not case["known"]:
                new.append(Entry(case["case_id"], words, case["pin"]))
    return new, rewritten


def _family_text(case: dict[str, Any], setting: str) -> str:
    name, _, path = setting.partition(".")
    if name == "input":
        return user_words(as_input(case["input"]))
    value = (
        dig(from_json(case[name]) if name == "metadata" else case[name], path)
        if path
        else case[name]
    )
    return "" if value is None else as_text(value)


def _linked(database: duckdb.DuckDBPyConnection, entries: list[Entry], known: int) -> Pairs:
    """Pairs that connect each entry past the first `known` to all that share a link with it."""
    index = {entry.case_id: number for number, entry in enumerate(entries)}
    shared = database.execute("""
        WITH every AS (SELECT case_id, link FROM links UNION ALL FROM unseen)
        SELECT list(case_id) FROM every
        WHERE link IN (SELECT link FROM every GROUP BY link HAVING count(*) > 1) GROUP BY link""")
    pairs: Pairs = []
    for (case_ids,) in shared.fetchall():
        members = [index[case_id] for case_id in case_ids if case_id in index]
        if known == 0:
            pairs += pairwise(sorted(members, key=lambda number: entries[number].split or ""))
        elif (newest := max(members, default=-1)) >= known:
            pairs += [(newest, other) for other in members]
    return pairs
