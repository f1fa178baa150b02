"""What can be said of a case, or of how it was answered, without knowing that it failed."""

from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from regua.common.replies import TRUNCATED
from regua.common.values import as_input, is_chat, user_words
from regua.common.wording import shorten
from regua.stats.groups import FEWEST_CASES, Ints

MAX_CHARS_READ = 50_000_000
"""Of all the inputs together. Past it, each long input gives its words from its two ends."""
_COMMONEST_TOOLS = 10
_FEWEST_NUMBERS = 10
_NAME_CHARS = 60
_IS_A_NUMBER = "isfinite(try_cast(value AS DOUBLE))"

# In the order in which they are preferred, where two hold the same cases.
_SAYINGS = {
    "truncated": "the answer hit the token limit",
    "label": 'the label is "{value}"',
    "field": 'the label\'s {name} is "{value}"',
    "metadata": '{name} is "{value}"',
    "missing": "{name} is missing",
    "origin": "the case is {value}",
    "attached": "the case has an attachment",
    "tool": "it calls {value}",
    "no tool": "it never calls {value}",
    "other": '{name} is not "{value}"',
    "word": 'the input has the word "{value}"',
}
# What a number is of, and how it is said from above and from below.
_MEASURES = {
    "turns": ("the user has {} or more turns", "the user has no more than {} turn{s}"),
    "calls": ("it makes {} or more tool calls", "it makes no more than {} tool call{s}"),
    "input": ("the input has {} or more characters", "the input has {} or fewer characters"),
    "context": ("the context has {} or more characters", "the context has {} or fewer characters"),
    "metadata": ("{name} is {} or more", "{name} is {} or less"),
}

_KNOWN = f"""
CREATE TABLE calls AS
    SELECT place, trial, transcript ->> '$[*].tool_calls[*].function.name' AS tools
    FROM responses JOIN places USING (case_id) WHERE transcript IS NOT NULL;
CREATE TABLE tools AS SELECT DISTINCT place, unnest(tools) AS value FROM calls;
CREATE TABLE fields AS
    SELECT place, unnest(json_keys(metadata)) AS name, unnest(metadata ->> '$.*') AS value
    FROM known WHERE metadata <> '{{}}';
DELETE FROM fields WHERE value IS NULL;
CREATE TABLE numeric AS
    SELECT name FROM fields GROUP BY name
    HAVING count(DISTINCT value) FILTER ({_IS_A_NUMBER}) > {_FEWEST_NUMBERS}"""

# Chinese and Japanese put no space between words, so there each character stands for one.
_HELD = rf"""
CREATE TABLE held AS
SELECT DISTINCT place, 'truncated' AS kind, '' AS name, '' AS value
    FROM responses JOIN places USING (case_id) WHERE finish_reason = '{TRUNCATED}'
UNION ALL SELECT place, 'label', '', expected FROM known WHERE expected IS NOT NULL
UNION ALL SELECT DISTINCT * FROM (
    SELECT place, 'field', unnest(json_keys(expected)), unnest(expected ->> '$.*') AS value
    FROM (FROM known WHERE expected_is_json AND starts_with(expected, '{{')))
    WHERE value IS NOT NULL
UNION ALL SELECT place, 'metadata', name, value FROM fields
UNION ALL SELECT place, 'missing', name, ''
    FROM (FROM places, (SELECT DISTINCT name FROM fields)) ANTI JOIN fields USING (place, name)
UNION ALL SELECT place, 'other', name, usual FROM fields JOIN (
    SELECT name, value AS usual FROM fields GROUP BY ALL
    HAVING 2 * count(*) >= (SELECT count(*) FROM places)) USING (name) WHERE value <> usual
UNION ALL SELECT place, 'origin', '', replace(origin, 'production', 'from production') FROM known
UNION ALL SELECT place, 'attached', '', '' FROM known WHERE attachments IS NOT NULL
UNION ALL SELECT place, 'tool', '', value FROM tools
UNION ALL SELECT place, 'no tool', '', value FROM (FROM places, (
    SELECT value FROM tools GROUP BY ALL ORDER BY count(*) DESC, value LIMIT {_COMMONEST_TOOLS})
    ) ANTI JOIN tools USING (place, value)
UNION ALL SELECT place, 'word', '', unnest(list_distinct(regexp_split_to_array(regexp_replace(
    lower(nfc_normalize(words)), '([\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])', ' \1 ', 'g'),
    '[^\pL\pN\pM_]+'))) FROM said"""

_LISTED = f"""
CREATE TABLE listed AS
SELECT *, row_number() OVER (ORDER BY list_position($order, kind), name, value) - 1 AS feature
FROM (SELECT kind, name, value FROM held WHERE (kind, value) <> ('word', '') GROUP BY ALL
      HAVING count(*) >= {FEWEST_CASES} AND count(*) < (SELECT count(*) FROM places))"""

_NUMBERS = f"""
SELECT kind, name, list(place) AS places, list(number::DOUBLE) AS numbers FROM (
    SELECT place, 'turns' AS kind, '' AS name, turns AS number FROM said
    UNION ALL SELECT place, 'calls', '', coalesce(max(len(tools)), 0)
        FROM places LEFT JOIN calls USING (place) GROUP BY place
    UNION ALL SELECT place, 'input', '', length FROM said
    UNION ALL SELECT place, 'context', '', length(coalesce(context, '')) FROM known
    UNION ALL SELECT place, 'metadata', name, try_cast(value AS DOUBLE)
        FROM fields SEMI JOIN numeric USING (name) WHERE {_IS_A_NUMBER})
GROUP BY kind, name HAVING min(number) < max(number)
ORDER BY list_position($order, kind), name"""


@dataclass(frozen=True)
class Features:
    """As `find_groups` takes them."""

    case: Ints
    feature: Ints
    ladders: Ints
    names: pa.Table
    cutoffs: list[str]
    """The descriptions of the features that come after those in `names`."""

    def describe(self, feature: int) -> str:
        if feature >= len(self.names):
            return self.cutoffs[feature - len(self.names)]
        [row] = self.names.slice(feature, 1).to_pylist()
        texts = {key: shorten(row[key], _NAME_CHARS) for key in ("name", "value")}
        return _SAYINGS[row["kind"]].format(**texts)


def read_features(database: duckdb.DuckDBPyConnection) -> Features:
    """The database has `known`, the cases with their `place` from 0, and the run's `responses`."""
    database.execute("CREATE VIEW places AS SELECT place, case_id FROM known")
    database.register("said", _said(database))
    database.execute(_KNOWN)
    database.execute(_HELD)
    database.execute(_LISTED, {"order": list(_SAYINGS)})
    names = database.sql("FROM listed ORDER BY feature").to_arrow_table()
    held = database.sql("SELECT place, feature FROM held JOIN listed USING (kind, name, value)")
    cases, features = ([column.to_numpy()] for column in held.to_arrow_table().columns)
    ladders, cutoffs = list(range(len(names))), list[str]()
    measures = database.sql(_NUMBERS, params={"order": list(_MEASURES)}).to_arrow_table()
    for kind, name, places, numbers in zip(*measures.columns, strict=True):
        for saying, sign in zip(_MEASURES[kind.as_py()], (1, -1), strict=True):
            ladder, signed = len(ladders), sign * numbers.values.to_numpy()
            for cutoff in _cutoffs(signed):
                cases.append(members := places.values.to_numpy()[signed >= cutoff])
                features.append(np.full(len(members), len(ladders)))
                ladders.append(ladder)
                shown = f"{sign * cutoff + 0:,.12g}"
                cutoffs.append(saying.format(shown, name=name.as_py(), s="s" * (shown != "1")))
    pairs = np.concatenate(cases), np.concatenate(features)
    return Features(*pairs, np.array(ladders, dtype=np.intp), names, cutoffs)


def _cutoffs(numbers: Any) -> list[float]:
    """From the top, each holds a quarter more cases than the last, up to nine in ten."""
    ranked, found, size = np.sort(numbers)[::-1], dict[float, None](), FEWEST_CASES
    while size <= 0.9 * len(ranked):
        found[float(ranked[size - 1])] = None
        size += max(size // 4, 1)
    return [cutoff for cutoff in found if cutoff > ranked[-1]]


def _said(database: duckdb.DuckDBPyConnection) -> pa.Table:
    """What the user said in each case, and in how many turns."""
    known = database.sql("""
        SELECT place, input, coalesce(turns, 1) AS turns FROM known LEFT JOIN (
            SELECT case_id, max(len(list_filter(transcript ->> '$[*].role', lambda r: r = 'user')))
                AS turns
            FROM responses WHERE transcript IS NOT NULL GROUP BY ALL) USING (case_id)
    """).to_arrow_table()
    words, turns = known["input"].to_pylist(), known["turns"].to_pylist()
    for n, text in enumerate(words):
        if '"role"' in text and is_chat(chat := as_input(text)):
            words[n] = user_words(chat)
            turns[n] = max(turns[n], sum(message["role"] == "user" for message in chat))
    lengths = [len(text) for text in words]
    if sum(lengths) > MAX_CHARS_READ:
        end = max(MAX_CHARS_READ // len(words) // 2, 1)
        words = [text if len(text) <= 2 * end else f"{text[:end]} {text[-end:]}" for text in words]
    said = {"words": pa.array(words, pa.large_string()), "length": pa.array(lengths, pa.int64())}
    return pa.table(said | {"place": known["place"], "turns": pa.array(turns, pa.int64())})
