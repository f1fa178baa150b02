"""The cases of a dev run under each value of its metadata, to compare two runs there."""

from collections import defaultdict

from regua.evaluation.results.finished import RunResult, Slice
from regua.evaluation.results.slices import METADATA
from regua.evaluation.results.traffic import weights_used
from regua.ingest.versions.published import case_files
from regua.store.store import Store
from regua.store.tables.runs import TRIALS

Members = dict[Slice, dict[str, int]]


def metadata_slices(store: Store, run: RunResult) -> tuple[Members, Members]:
    """The cases whose own value it is, and the cases that have rows with it: how many each."""
    own: Members = defaultdict(dict)
    by_traffic: Members = defaultdict(dict)
    with store.sql(
        cases=case_files(store, run.suite, run.dataset_version, run.split),
        trials=store.select(TRIALS, run.suite, run_id=run.run_id),
        weights=weights_used(store, run.suite, run.run_id),
    ) as database:
        database.execute(METADATA)
        for members, rows in (
            (own, "*, 1 FROM by_metadata"),
            (by_traffic, "* FROM rows_by_metadata"),
        ):
            for case, dimension, value, n in database.execute(f"SELECT {rows}").fetchall():
                members[dimension, value][case] = n
    return own, by_traffic
