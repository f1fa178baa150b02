"""Gives new cases their family and their split, from how they relate to the known ones."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from regua.common.errors import InputError
from regua.common.orders import SPLIT_NAMES
from regua.common.progress import Progress
from regua.common.values import stable_share
from regua.common.wording import count
from regua.ingest.cases.near import components
from regua.ingest.cases.ties import Ties
from regua.suite.model import Suite

DEV, HELDOUT, WITHHELD = "dev", "heldout", "withheld"
_MIN_CASES_TO_REFUSE = 100
_MIN_DOMINANT_FAMILY = 10
_LARGEST_FAMILY = 0.2

Pairs = list[tuple[int, int]]


@dataclass(slots=True)
class Entry:
    case_id: str
    words: str
    split: str | None = None
    """For a new case, its pin."""
    family_id: str = ""
    joins: list[str] = field(default_factory=list)
    sketch: bytes | None = None


Relate = Callable[[list[Entry], int], Pairs]


class OneFamilyError(InputError):
    """Most cases would be one family, so there is no fair split."""


def is_dominant(family: int, cases: int) -> bool:
    return family >= _MIN_DOMINANT_FAMILY and family > _LARGEST_FAMILY * cases


def draw_families_again(known: list[Entry], linked: Pairs, relate: Relate, ties: Ties) -> None:
    """Draws the families again under a new setting, within each split."""
    pairs = [(one, other) for one, other in linked if known[one].split == known[other].split]
    for split in (DEV, HELDOUT, WITHHELD):
        near = relate([Entry(e.case_id, e.words * (e.split == split)) for e in known], 0)
        pairs += near + ties.pairs(
            [(e.case_id * (e.split == split), split) for e in known], 0, near
        )
    for members in _groups(len(known), pairs).values():
        for member in members:
            known[member].family_id = _family_id(known[members[0]])


def note_leaks(known: list[Entry], relate: Relate, suite: Suite, progress: Progress) -> None:
    """No stored case moves, so a new setting may find relatives in both splits."""
    dev, heldout = ([e for e in known if e.split == split] for split in (DEV, HELDOUT))
    pairs = relate([Entry(e.case_id, e.words) for e in dev + heldout], len(dev))
    groups = _groups(len(dev) + len(heldout), pairs).values()
    if leaks := sum(m >= len(dev) for members in groups if members[0] < len(dev) for m in members):
        progress.note(
            f"With family as it is now, the dev cases of {suite.name} are related to "
            f"{count(leaks, 'held-out case')} of {len(heldout):,}. No stored case moves, so "
            "held-out rates may flatter a candidate that was tuned on dev."
        )


def place(
    known: list[Entry],
    new: list[Entry],
    linked: Pairs,
    relate: Relate,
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
        split, families = split_of(entries, relatives[label], suite.heldout)
        for entry in entries:
            entry.split, entry.family_id, entry.joins = split, families[0], families[1:]


def _near_in_continued_sessions(
    known: list[Entry], new: list[Entry], relate: Relate, ties: Ties
) -> Pairs:
    """Stored near-duplicates, which show a continued session's greeting to be a stock phrase."""
    continued = {session for entry in new for session in ties.sessions_of(entry.case_id)}
    families = {e.family_id for e in known if not continued.isdisjoint(ties.sessions_of(e.case_id))}
    members = [number for number, entry in enumerate(known) if entry.family_id in families]
    pairs = relate([replace(known[n], sketch=None) for n in members], 0) if members else []
    return [(members[one], members[other]) for one, other in pairs]


def split_of(new: list[Entry], relatives: list[Entry], share: float) -> tuple[str, list[str]]:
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


def _family_id(founder: Entry) -> str:
    return "f_" + founder.case_id.removeprefix("c_")
