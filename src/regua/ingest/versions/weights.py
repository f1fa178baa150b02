"""How much of production's traffic each case stands for."""

from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regua.common.progress import Progress
from regua.common.values import digest
from regua.common.wording import count
from regua.ingest.feedback.stored import open_feedback
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import WEIGHTS
from regua.store.transaction import Transaction
from regua.suite.model import Suite

MAX_METADATA_VALUES = 50
OTHER = "other"

# Several labellers' rows may share an id, and are one request.
_RECENT = """
    CREATE TABLE recent AS
    WITH real AS (FROM feedback WHERE origin = 'production' AND NOT (curated OR draft))
    SELECT source, feedback_id, case_id, min(metadata) AS metadata FROM real
    WHERE day > (SELECT max(day) FROM real) - $days::INTEGER
    GROUP BY source, feedback_id, case_id"""

_UNCOUNTED = {
    """SELECT source, count(*) FROM feedback ANTI JOIN recent USING (source, feedback_id)
       WHERE time IS NULL AND origin = 'production' AND NOT (curated OR draft) GROUP BY ALL""": (
        "Traffic leaves out {rows} of {source} with no time, since other rows have recent ones. "
        "Give it fields.time, or curated: true if it is not traffic."
    ),
    """SELECT source, sum(n - 1)::BIGINT FROM (
           SELECT source, count(*) AS n FROM so_far SEMI JOIN recent USING (source, feedback_id)
           WHERE time = time::DATE AND feedback_id = row_hash GROUP BY source, part, feedback_id)
       WHERE n > 1 GROUP BY ALL""": (
        "Traffic leaves out {rows} of {source}: with no id and no time of day, equal rows of one "
        "day count once. Give it fields.id."
    ),
}

# A value that no case has, and that few rows have, can get no slice, so it is not kept.
_WEIGHTS = f"""
    WITH members AS (FROM recent JOIN (SELECT case_id, split FROM cases) USING (case_id)),
    counted AS (
        SELECT split, case_id, dimension, value, count(*) AS n FROM (
            SELECT split, case_id, 'metadata.' || unnest(json_keys(metadata)) AS dimension,
                   unnest(metadata ->> '$.*') AS value
            FROM members WHERE metadata <> '{{}}') GROUP BY ALL),
    kept AS (
        SELECT split, 'metadata.' || unnest(json_keys(metadata)) AS dimension,
               unnest(metadata ->> '$.*') AS value FROM cases WHERE metadata <> '{{}}'
        UNION (SELECT split, dimension, value FROM counted GROUP BY split, dimension, value
               QUALIFY row_number() OVER (PARTITION BY split, dimension ORDER BY sum(n) DESC, value)
                   <= {MAX_METADATA_VALUES}))
    SELECT split, case_id, NULL::VARCHAR AS dimension, NULL::VARCHAR AS value, count(*) AS n_rows
    FROM members GROUP BY ALL
    UNION ALL
    SELECT split, case_id, dimension, coalesce(kept.value, '{OTHER}'), sum(n)::BIGINT
    FROM counted LEFT JOIN kept USING (split, dimension, value) GROUP BY ALL"""


def publish_weights(
    store: Store,
    transaction: Transaction,
    suite: Suite,
    day: date,
    version: str,
    cases: pa.Table,
    progress: Progress,
) -> None:
    """Writes nothing if they are what the version's last weights were."""
    light = cases.select(["case_id", "split", "metadata"])
    with open_feedback(store, suite, day, cases=light) as database:
        database.execute(_RECENT, {"days": suite.traffic_days})
        for query, warning in _UNCOUNTED.items():
            for source, n in database.execute(query).fetchall():
                progress.note(warning.format(rows=count(n, "row"), source=source))
        database.execute(f"CREATE TABLE weights AS {_WEIGHTS}")
        [(total, content)] = database.execute(
            "SELECT (SELECT count(*) FROM recent), sum(hash(weights)) FROM weights"
        ).fetchall()
        filtered = suite.filtered_sources
        stamp, known = (
            digest(total, str(content), filtered),
            weights_of(store, suite.name, version, day),
        )
        if known.files[0].keys["stamp"] == stamp if known else not total:
            return
        weights = database.sql("FROM weights ORDER BY ALL").to_arrow_table()
    keys: dict[str, Any] = {"day": day, "dataset_version": version, "stamp": stamp}
    keys |= {"n_rows_in_all": total, "filtered": filtered}
    for split, heldout in (("dev", False), ("heldout", True)):
        own = weights.filter(pc.equal(weights["split"], split))
        transaction.write(WEIGHTS, suite.name, own, heldout=heldout, **keys)


def weights_of(store: Store, suite: str, version: str, day: date, split: str = "dev") -> Selection:
    """The version's weights as of that day. A version that an older release published has none."""
    files = store.select(WEIGHTS, suite, heldout=split != "dev", dataset_version=version)
    days = [file.keys["day"] for file in files.files if file.keys["day"] <= day.isoformat()]
    return files.where(lambda file: file.keys["day"] == max(days, default=None)).last()
