"""The cases of a dev run under each value of its metadata, to compare two runs there."""

from typing import Any

import numpy as np
import pyarrow as pa

from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.slices import METADATA
from regua.evaluation.results.tallies import Slice
from regua.evaluation.results.traffic import weights_used
from regua.ingest.versions.published import case_files
from regua.store.store import Store
from regua.store.tables.runs import TRIALS

Members = dict[Slice, tuple[Any, Any]]
"""Places among some cases, and each one's rows."""


def metadata_slices(store: Store, run: RunResult, case_ids: pa.Array) -> tuple[Members, Members]:
    """The cases whose own value it is, and the cases that have rows with it."""
    with store.sql(
        cases=case_files(store, run.suite, run.dataset_version, run.split),
        trials=store.select(TRIALS, run.suite, run_id=run.run_id),
        weights=weights_used(store, run.suite, run.run_id),
        wanted=pa.table({"case_id": case_ids, "place": np.arange(len(case_ids))}),
    ) as database:
        database.execute(METADATA)

        def members(rows: str) -> Members:
            found = database.sql(f"""
                SELECT dimension, value, list(place ORDER BY place), list(n_rows ORDER BY place)
                FROM ({rows}) JOIN wanted USING (case_id) GROUP BY ALL ORDER BY dimension, value""")
            return {
                (dimension.as_py(), value.as_py()): (places.values.to_numpy(), n.values.to_numpy())
                for dimension, value, places, n in zip(*found.to_arrow_table().columns, strict=True)
            }

        return members("SELECT *, 1 AS n_rows FROM by_metadata"), members("FROM rows_by_metadata")
