"""One day's production rows: how many there are and how they were rated, and the sample."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from regua.common.values import digest
from regua.evaluation.results.slices import MISSING
from regua.ingest.cases.splits import ledger
from regua.ingest.feedback.stored import open_feedback
from regua.ingest.versions.weights import MAX_METADATA_VALUES, OTHER
from regua.store.store import Store
from regua.store.tables.feedback import FEEDBACK_TEXT
from regua.suite.model import Suite

Row = dict[str, Any]
Slice = tuple[str, str]
WHOLE: Slice = ("all", "all")

# A row with no time, or from before the suite's start, is filed under a day that is not its own.
_IS_REAL = "time::DATE = day AND origin = 'production' AND NOT (curated OR draft)"
_ROWS = f"""
CREATE TABLE rows AS
SELECT source, feedback_id, part, position, case_id, row_hash, rating, metadata,
       coalesce(split = 'dev', false) AS is_dev, transcript IS NOT NULL AS has_transcript,
       source IN $answering
           OR bool_or(coalesce(output, transcript) IS NOT NULL) OVER (PARTITION BY source)
           AS logs_answers
FROM feedback LEFT JOIN (SELECT case_id, split FROM splits) USING (case_id)
WHERE day = $day AND {_IS_REAL}
QUALIFY row_number() OVER (
    PARTITION BY source, feedback_id ORDER BY part DESC, position DESC) = 1"""

# A row of a held-out family is in no slice. Past the limit, a column's rarer values are one slice.
_SLICES = f"""
CREATE TABLE slices AS
WITH given AS (
    SELECT source, feedback_id, 'metadata.' || unnest(json_keys(metadata)) AS dimension,
           unnest(metadata ->> '$.*') AS value
    FROM rows WHERE is_dev AND metadata <> '{{}}'),
fields AS (
    SELECT source, feedback_id, rating, dimension, coalesce(value, '{MISSING}') AS value
    FROM (FROM (FROM rows WHERE is_dev), (SELECT DISTINCT dimension FROM given))
        LEFT JOIN given USING (source, feedback_id, dimension)),
kept AS (
    SELECT dimension, value FROM fields GROUP BY dimension, value
    QUALIFY row_number() OVER (PARTITION BY dimension ORDER BY count(*) DESC, value)
        <= {MAX_METADATA_VALUES})
SELECT source, feedback_id, rating, '{WHOLE[0]}' AS dimension, '{WHOLE[1]}' AS value FROM rows
UNION ALL SELECT source, feedback_id, rating, 'source', source FROM rows
    WHERE is_dev AND (SELECT count(DISTINCT source) FROM rows) > 1
UNION ALL SELECT source, feedback_id, rating, dimension, coalesce(kept.value, '{OTHER}')
    FROM fields LEFT JOIN kept USING (dimension, value)"""

_COUNTS = """
SELECT dimension, value, count(*), count(rating),
       count(*) FILTER (rating IN ('down', 'escalated')) FROM slices GROUP BY ALL ORDER BY ALL"""

# The draw is by a hash of the id, so a late row displaces one row at most.
_SAMPLE = """
WITH drawn AS (
    SELECT source, feedback_id, part, position, is_dev, md5('monitor' || feedback_id) AS draw
    FROM rows WHERE logs_answers ORDER BY draw, source LIMIT $size),
sliced AS (
    SELECT source, feedback_id, list([dimension, value]) AS slices
    FROM slices SEMI JOIN drawn USING (source, feedback_id) GROUP BY ALL)
SELECT source, feedback_id, case_id, is_dev, slices, input, context, output, transcript, metadata,
       attachments, failure_mode, coalesce(conversation, draw || source) AS cluster
FROM drawn JOIN sliced USING (source, feedback_id)
    JOIN (FROM feedback WHERE day = $day) USING (source, feedback_id, part, position)
ORDER BY draw, source"""

_FACTS = """
SELECT count(*), sum(hash(source, feedback_id, case_id, row_hash, rating, metadata, is_dev)),
       coalesce(bool_or(has_transcript), false),
       coalesce(list(DISTINCT source) FILTER (NOT logs_answers), []) FROM rows"""


@dataclass(frozen=True)
class Sample:
    """What one day of production holds."""

    day: date
    rows: list[Row]
    counts: dict[Slice, tuple[int, int, int]]
    """Of all its rows: how many, how many are rated, and how many are rated down."""
    has_transcripts: bool
    silent_sources: list[str]
    """Those that logged no answer, and so are not sampled."""
    stamp: str


def read_sample(store: Store, suite: Suite, day: date, size: int) -> Sample:
    """A row that a later one has replaced counts on that one's day alone, as in `feedback`."""
    files = store.select(FEEDBACK_TEXT, suite.name).files
    answering = {file.keys["source"] for file in files if "output" in file.keys.get("found", ())}
    with open_feedback(store, suite, splits=ledger(store, suite.name)) as database:
        database.execute(_ROWS, {"day": day, "answering": [*answering, ""]})
        database.execute(_SLICES)
        [(n, content, has_transcripts, silent)] = database.execute(_FACTS).fetchall()
        counts = {row[:2]: row[2:] for row in database.execute(_COUNTS).fetchall()}
        rows = database.sql(_SAMPLE, params={"day": day, "size": size}).to_arrow_table().to_pylist()
    stamp = digest(n, str(content), rows, suite.filtered_sources)
    return Sample(day, rows, counts, has_transcripts, sorted(silent), stamp)


def rows_by_day(store: Store, suite: Suite) -> dict[date, int]:
    query = f"SELECT day, count(DISTINCT (source, feedback_id)) FROM feedback WHERE {_IS_REAL}"
    with open_feedback(store, suite) as database:
        return dict(database.sql(f"{query} GROUP BY day").fetchall())
