"""The ledger of splits: each case's family, and whether that is dev or held-out, for ever."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import duckdb
import numpy as np

from regua.common import clock
from regua.common.errors import InputError
from regua.common.orders import SPLIT_NAMES
from regua.common.progress import Progress
from regua.common.values import as_input, as_text, from_json, stable_share, user_words
from regua.common.wording import count
from regua.files.rows import dig
from regua.ingest.cases.former import former_splits
from regua.ingest.cases.merge import EARLIEST_ROWS
from regua.ingest.cases.near import components, near_pairs, sketch_method, words_of
from regua.ingest.cases.pins import note_overruled_pins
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

DEV, HELDOUT, WITHHELD = "dev", "heldout", "withheld"
_MIN_CASES_TO_REFUSE = 100
_MIN_DOMINANT_FAMILY = 10
_LARGEST_FAMILY = 0.2
# Raise it when the same rows give other ids or words. The ledger then catches up, once.
_READING = 2

Pairs = list[tuple[int, int]]
FindAlike = Callable[[Sequence[tuple[str, str]], int], Pairs]
"""Of these ids and texts, the paraphrases in which one is past the first so many."""


@dataclass(slots=True)
class _Entry:
    case_id: str
    words: str
    split: str | None = None
    """For a new case, its pin."""
    family_id: str = ""
    joins: list[str] = field(default_factory=list)
    sketch: bytes | None = None


_Relate = Callable[[list[_Entry], int], Pairs]


def ledger(store: Store, suite: str) -> Selection:
    """One row a case. A new `family` or method appends a whole new ledger, with the same splits."""
    files = store.select(SPLITS, suite)
    starts = [index for index, file in enumerate(files.files) if file.keys["whole"]]
    return replace(files, files=files.files[max(starts, default=0) :])


class OneFamilyError(InputError):
    """Most cases would be one family, so there is no fair split."""


def is_dominant(family: int, cases: int) -> bool:
    return family >= _MIN_DOMINANT_FAMILY and family > _LARGEST_FAMILY * cases


def assign_splits(
    store: Store, suite: Suite, progress: Progress, find_alike: FindAlike | None
) -> Counter[str]:
    """Gives a split to every stored case that has none, and counts them by split.

    It looks at all days at once, so the order of a backfill cannot change a split.
    """
    method = {"rule": suite.family.fingerprint(), "reading": _READING}
    method["sketching"] = sketch_method(suite.family.threshold)

    def relate(entries: list[_Entry], known: int) -> Pairs:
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
            known = [_Entry(**row) for row in splits.rows(columns)] if new or whole else []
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
                _regroup(known, _linked(database, known, 0), relate, ties)
                _note_leaks(known, relate, suite, progress)
            linked = _linked(database, known + new, len(known))
        _place(known, new, linked, relate, ties, suite, progress)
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


def _inherit(known: list[_Entry], new: list[_Entry], renamed: Renamed) -> list[_Entry]:
    """Makes each successor a known case, where its old ids were. Returns the other new ones."""
    by_id, before = {entry.case_id: entry for entry in known if renamed}, defaultdict(list)
    for old, successor in renamed:
        before[successor].append(by_id[old])
    for entry in new:
        if olds := before.get(entry.case_id):
            entry.split, families = _split_of([entry], olds, 0)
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
) -> tuple[list[_Entry], dict[str, str]]:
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
                new.append(_Entry(case["case_id"], words, case["pin"]))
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


def _linked(database: duckdb.DuckDBPyConnection, entries: list[_Entry], known: int) -> Pairs:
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


def _regroup(known: list[_Entry], linked: Pairs, relate: _Relate, ties: Ties) -> None:
    """Draws the families again under a new setting, within each split."""
    pairs = [(one, other) for one, other in linked if known[one].split == known[other].split]
    for split in (DEV, HELDOUT, WITHHELD):
        near = relate([_Entry(e.case_id, e.words * (e.split == split)) for e in known], 0)
        pairs += near + ties.pairs(
            [(e.case_id * (e.split == split), split) for e in known], 0, near
        )
    for members in _groups(len(known), pairs).values():
        for member in members:
            known[member].family_id = _family_id(known[members[0]])


def _note_leaks(known: list[_Entry], relate: _Relate, suite: Suite, progress: Progress) -> None:
    """No stored case moves, so a new setting may find relatives in both splits."""
    dev, heldout = ([e for e in known if e.split == split] for split in (DEV, HELDOUT))
    pairs = relate([_Entry(e.case_id, e.words) for e in dev + heldout], len(dev))
    groups = _groups(len(dev) + len(heldout), pairs).values()
    if leaks := sum(m >= len(dev) for members in groups if members[0] < len(dev) for m in members):
        progress.note(
            f"With family as it is now, the dev cases of {suite.name} are related to "
            f"{count(leaks, 'held-out case')} of {len(heldout):,}. No stored case moves, so "
            "held-out rates may flatter a candidate that was tuned on dev."
        )


def _place(
    known: list[_Entry],
    new: list[_Entry],
    linked: Pairs,
    relate: _Relate,
    ties: Ties,
    suite: Suite,
    progress: Progress,
) -> None:
    first = len(known)
    near = relate(known + new, first)
    tied: Pairs = []
    if ties:
        alike = near + _near_in_continued_sessions(known, new, relate, ties)
        tied = ties.pairs([(e.case_id, e.split) for e in known + new], first, alike)
    pairs = [(min(pair), max(pair)) for pair in linked + near + tied]
    groups = _groups(len(new), [(a - first, b - first) for a, b in pairs if a >= first])
    if new and not known:
        _check_first_split(groups, linked, tied, suite, progress)
    group_of = {member: label for label, members in groups.items() for member in members}
    relatives = defaultdict(list)
    for one, other in pairs:
        if one < first <= other:
            relatives[group_of[other - first]].append(known[one])
    for label, members in groups.items():
        entries = [new[member] for member in members]
        split, families = _split_of(entries, relatives[label], suite.heldout)
        for entry in entries:
            entry.split, entry.family_id, entry.joins = split, families[0], families[1:]


def _near_in_continued_sessions(
    known: list[_Entry], new: list[_Entry], relate: _Relate, ties: Ties
) -> Pairs:
    """Stored near-duplicates, which show a continued session's greeting to be a stock phrase."""
    continued = {session for entry in new for session in ties.sessions_of(entry.case_id)}
    families = {e.family_id for e in known if not continued.isdisjoint(ties.sessions_of(e.case_id))}
    members = [number for number, entry in enumerate(known) if entry.family_id in families]
    pairs = relate([replace(known[n], sketch=None) for n in members], 0) if members else []
    return [(members[one], members[other]) for one, other in pairs]


def _split_of(new: list[_Entry], relatives: list[_Entry], share: float) -> tuple[str, list[str]]:
    """The split of a connected group of new cases, and the families that it belongs to."""
    own = _family_id(new[0])
    splits = {str(relative.split) for relative in relatives}
    if {DEV, HELDOUT} <= splits:
        return WITHHELD, [own]
    if splits:
        split = SPLIT_NAMES.first(splits)
        return split, sorted({entry.family_id for entry in relatives if entry.split == split})
    pin = SPLIT_NAMES.first_or_none(entry.split for entry in new if entry.split)
    return pin or (HELDOUT if stable_share("side", own) < share else DEV), [own]


def _check_first_split(
    groups: dict[int, list[int]], linked: Pairs, tied: Pairs, suite: Suite, progress: Progress
) -> None:
    total, largest = sum(map(len, groups.values())), max(map(len, groups.values()))
    if not is_dominant(largest, total):
        return
    by_group, by_session = (
        max(map(len, _groups(total, pairs).values())) > largest / 2 for pairs in (linked, tied)
    )
    problem = f"{largest:,} of the {total:,} cases of {suite.name} would be one family, " + (
        "because they share a group. Map fields.group to something finer, or to null."
        if by_group
        else "because they share a session. Map fields.session to a conversation's id, or to null."
        if by_session
        else "because their text is alike. Set family.field to the part that the user wrote, "
        f"or raise family.threshold from {suite.family.threshold:g}."
    )
    if not (suite.heldout or any(source.split == HELDOUT for source in suite.sources)):
        progress.note(f"{problem} Until then, intervals will be wide.")
    elif total < _MIN_CASES_TO_REFUSE:
        progress.note(f"{problem} Until then, every new case like them joins their split for ever.")
    else:
        raise OneFamilyError(f"{problem} No split has been fixed.")


def _groups(n: int, pairs: Pairs) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for member, label in enumerate(components(n, *np.array(pairs, np.intp).reshape(-1, 2).T)):
        groups[int(label)].append(member)
    return groups


def _family_id(founder: _Entry) -> str:
    return "f_" + founder.case_id.removeprefix("c_")
