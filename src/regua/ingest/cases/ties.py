"""What makes cases one family besides their words: a session, or an attachment."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import duckdb
import numpy as np

from regua.ingest.cases.near import components

Pairs = list[tuple[int, int]]

_MOST_SESSIONS = 2
"""Near-duplicates in more sessions than this are a stock phrase, like a case that recurs."""


class Ties:
    """Of all the cases in a database's `feedback`."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, is_dominant: Callable[[int, int], bool]
    ) -> None:
        rows = database.execute("""
            SELECT case_id, list(DISTINCT conversation) FILTER (conversation IS NOT NULL),
                   any_value(attachment_ids)
            FROM feedback WHERE conversation IS NOT NULL OR attachment_ids IS NOT NULL
            GROUP BY case_id""").fetchall()
        self._sessions: dict[str, list[str]] = {
            case: sessions for case, sessions, _ in rows if sessions
        }
        holders = Counter(one for *_, attached in rows for one in set(attached or ()))
        counting = "SELECT count(DISTINCT case_id) FROM feedback"
        total = database.execute(counting).fetchall()[0][0] if holders else 0
        # A manual or a logo that most cases have says nothing about which are alike.
        self._attached = {
            case: own
            for case, _, attached in rows
            if (own := [one for one in attached or () if not is_dominant(holders[one], total)])
        }

    def __bool__(self) -> bool:
        return bool(self._sessions or self._attached)

    def is_about_an_attachment(self, case_id: str) -> bool:
        """Its words, such as "Read this receipt", then make it like no other case."""
        return case_id in self._attached

    def sessions_of(self, case_id: str) -> Sequence[str]:
        return self._sessions.get(case_id, ())

    def pairs(self, cases: Sequence[tuple[str, str | None]], known: int, near: Pairs) -> Pairs:
        """`cases` are ids and splits. Each pair has one that is past the first `known`.

        A new case is tied to one known case of each split, so it never merges their families.
        """
        if not self:
            return []
        members = defaultdict(list)
        for number, session in self._own_sessions([case for case, _ in cases], near):
            members[session].append(number)
        for number, (case, _) in enumerate(cases):
            for one in self._attached.get(case, ()):
                members[one].append(number)
        pairs: Pairs = []
        for numbers in members.values():
            if (newest := numbers[-1]) >= known:
                stored = {cases[n][1]: n for n in reversed(numbers) if n < known}
                pairs += [
                    (n, newest) for n in (*stored.values(), *(n for n in numbers if n >= known))
                ]
        return pairs

    def _own_sessions(self, ids: Sequence[str], near: Pairs) -> list[tuple[int, str]]:
        """A case that occurs in several sessions, such as "hi", links none of them."""
        labels = components(len(ids), *np.array(near, dtype=np.intp).reshape(-1, 2).T).tolist()
        met: dict[int, set[str]] = defaultdict(set)
        for label, case in zip(labels, ids, strict=True):
            met[label].update(self.sessions_of(case))
        return [
            (number, sessions[0])
            for number, (label, case) in enumerate(zip(labels, ids, strict=True))
            if len(sessions := self.sessions_of(case)) == 1 and len(met[label]) <= _MOST_SESSIONS
        ]
