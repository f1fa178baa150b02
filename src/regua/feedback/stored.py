"""A suite's stored feedback, as later stages query it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import duckdb
import pyarrow as pa

from regua.feedback.pull import of_sources
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.feedback import FEEDBACK_TEXT, LATEST_ROW
from regua.suite.model import Suite


@contextmanager
def open_feedback(
    store: Store, suite: Suite, until: date = date.max, **others: Selection | pa.Table
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database whose `feedback` has each row once, with its source's settings, up to a day.

    Rows whose text has been erased are left out.
    """
    sources = pa.table(
        {
            "source": [source.label for source in suite.sources],
            "curated": [source.curated for source in suite.sources],
            "draft": [source.drafts for source in suite.sources],
            "origin": [source.origin for source in suite.sources],
            "pin": pa.array([source.split for source in suite.sources], pa.string()),
        }
    )
    stored = of_sources(store.select(FEEDBACK_TEXT, suite.name), suite)
    with store.sql(stored=stored, sources=sources, **others) as database:
        # Finding the few rows that lose takes the light columns alone; the text is never sorted.
        database.execute(f"""
            CREATE TABLE losers AS
            WITH repeated AS (
                SELECT suite, source, feedback_id, time, first_pulled_at, part, position
                FROM stored SEMI JOIN (
                    SELECT source, feedback_id FROM stored GROUP BY ALL HAVING count(*) > 1
                ) USING (source, feedback_id))
            FROM repeated EXCEPT (FROM repeated {LATEST_ROW});

            CREATE VIEW feedback AS
            SELECT *, coalesce(time, day::TIMESTAMP) AS moment
            FROM stored ANTI JOIN losers USING (source, part, position) JOIN sources USING (source)
            WHERE input IS NOT NULL AND day <= DATE '{until.isoformat()}'""")
        yield database
