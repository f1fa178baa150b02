"""Opens dev runs beside their cases, for whatever shows answers to people."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from regua.evaluation.results.finished import RunResult
from regua.ingest.versions.published import case_files
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import RESPONSES, SCORES, TRIALS


@contextmanager
def open_runs(
    store: Store,
    suite: str,
    version: str,
    runs: Sequence[RunResult],
    **others: Selection | pa.Table,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A version's dev cases, and these runs' trials, scores and responses."""
    ids = {run.run_id for run in runs}
    tables = {
        table.name: store.select(table, suite, heldout=False).where(
            lambda file: file.keys["run_id"] in ids
        )
        for table in (TRIALS, SCORES, RESPONSES)
    }
    with store.sql(cases=case_files(store, suite, version, "dev"), **tables, **others) as database:
        yield database
