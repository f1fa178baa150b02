"""Finds what in a suite's store is one person's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from regua.errors import InputError
from regua.feedback.rows import user_hash
from regua.privacy.erase import text_columns
from regua.store.store import Store
from regua.store.tables.datasets import CASES, GROUP_LINK, LINKS, ROW_LINK
from regua.store.tables.feedback import FEEDBACK_TEXT, TURNS
from regua.suite.model import Suite
from regua.values import to_json

_SHORTEST_TEXT = 5


@dataclass(frozen=True)
class Person:
    """A row is theirs if any of these picks it."""

    users: Sequence[str] = ()
    feedback_ids: Sequence[str] = ()
    case_ids: Sequence[str] = ()
    containing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not any(vars(self).values()):
            raise InputError("Say whose text: --user, --id, --case or --containing.")
        if any(len(text.strip()) < _SHORTEST_TEXT for text in self.containing):
            raise InputError(f"--containing needs at least {_SHORTEST_TEXT} characters.")

    def needles(self, suite: Suite) -> list[str]:
        """Each text as typed, as redacted, and as JSON holds it, in lower case."""
        texts = [form for text in self.containing for form in (text, suite.redacted(text))]
        return sorted({form.lower() for text in texts for form in (text, to_json(text)[1:-1])})


@dataclass(frozen=True)
class Footprint:
    rows: set[str]
    """Source and id, joined by a line break."""
    marks: set[str]
    """What a pull can recognise those rows by, even under another source's name or id."""
    cases: set[str]
    own_cases: set[str]
    """Those that nobody else wrote too."""
    in_versions: dict[str, set[str]]
    """The cases that each version holds in this person's own words."""
    metadata_values: set[str]


def find_footprint(store: Store, suite: Suite, person: Person) -> Footprint:
    stored = {t.name: store.select(t, suite.name) for t in (FEEDBACK_TEXT, TURNS, CASES, LINKS)}

    def holds_a_needle(columns: list[str]) -> str:
        text = f"lower(concat_ws(chr(10), {', '.join(columns)}))"
        return " OR ".join(["false", *(f"contains({text}, $needles[{n + 1}])" for n in numbers)])

    needles = person.needles(suite)
    numbers = range(len(needles))
    with store.sql(**stored) as database:

        def select(query: str, **values: Any) -> list[Any]:
            used = {name: value for name, value in values.items() if f"${name}" in query}
            return database.execute(query, used).fetchall()

        def ids(query: str) -> set[str]:
            return {row[0] for row in select(query)} - {None}

        select(
            f"""CREATE TABLE picked AS
                SELECT source, coalesce(session_id, feedback_id) AS id
                FROM (FROM feedback_text UNION ALL FROM turns)
                WHERE user_hash IN $users OR group_id IN $groups OR feedback_id IN $ids
                    OR case_id IN $cases OR {holds_a_needle(text_columns(FEEDBACK_TEXT))}""",
            users=["", *map(user_hash, person.users)],
            groups=["", *person.users, *map(suite.redacted, person.users)],
            ids=["", *person.feedback_ids],
            cases=["", *person.case_ids],
            needles=needles,
        )
        # A draft that a model wrote from one of their cases is as good as their words.
        select("""
            INSERT INTO picked SELECT source, feedback_id FROM feedback_text WHERE group_id IN (
                SELECT case_id FROM feedback_text SEMI JOIN picked p
                    ON (p.source, p.id) = (feedback_text.source, feedback_id))""")
        select("""
            CREATE VIEW every AS
            SELECT *, (source, coalesce(session_id, feedback_id))
                IN (SELECT (source, id) FROM picked) AS is_theirs
            FROM (FROM feedback_text UNION ALL FROM turns);
            CREATE VIEW theirs AS FROM every WHERE is_theirs;
            CREATE VIEW others AS FROM every WHERE NOT is_theirs AND input IS NOT NULL""")
        # A row's earlier texts were other cases, which old versions may still hold.
        select(
            f"""CREATE TABLE touched AS
                SELECT case_id FROM theirs
                UNION SELECT case_id FROM links WHERE link IN (
                    SELECT {ROW_LINK} FROM theirs
                    UNION SELECT {GROUP_LINK} FROM (SELECT unnest($groups) AS group_id))
                UNION SELECT case_id FROM cases
                WHERE case_id IN $cases OR list_has_any(source_ids, $ids)
                    OR {holds_a_needle(text_columns(CASES))}""",
            groups=["", *person.users, *map(suite.redacted, person.users)],
            cases=["", *person.case_ids],
            ids=["", *person.feedback_ids],
            needles=needles,
        )
        in_versions = select("""
            SELECT dataset_version, list(case_id) FROM cases c SEMI JOIN touched USING (case_id)
            WHERE NOT EXISTS (
                    FROM others o WHERE (o.input, o.metadata) = (c.input, c.metadata)
                        AND o.context IS NOT DISTINCT FROM c.context)
                OR (label_source <> 'reviewer' AND NOT EXISTS (
                    FROM others o WHERE o.input = c.input AND c.expected IN (o.expected, o.output)))
            GROUP BY ALL""")
        values = "SELECT unnest(metadata ->> '$.*') FROM"
        rows = ids("SELECT source || chr(10) || feedback_id FROM theirs")
        return Footprint(
            rows=rows,
            marks=rows
            | ids("SELECT feedback_id || chr(10) || text_id FROM theirs")
            | ids("SELECT text_id FROM theirs EXCEPT SELECT text_id FROM others"),
            cases=ids("FROM touched"),
            own_cases=ids("FROM touched EXCEPT SELECT case_id FROM others"),
            in_versions={version: set(cases) for version, cases in in_versions},
            metadata_values=ids(f"{values} theirs EXCEPT {values} others"),
        )
