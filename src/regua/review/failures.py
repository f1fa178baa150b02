"""The answers that the review queue may show because they failed, each with its cause."""

from collections.abc import Iterator
from datetime import timedelta

import pyarrow as pa

from regua.analysis.explain.groups import group_failures, open_failures
from regua.analysis.explain.suspects import suspect_labels
from regua.analysis.production import last_day
from regua.evaluation.results.finished import RunResult
from regua.review.items import run_ref
from regua.review.tables import Row
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.production import PRODUCTION_SCORES
from regua.suite.model import Suite

PRODUCTION_DAYS = 7
_MOST_CASES = 5000
"""Of a larger run, so many are grouped. That is enough to pick a day's reading from."""
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("case_id", "kind", "cause", "ref")] + [("rank", pa.int64())]
)
_FAILING_ROWS = """
    SELECT case_id, 'production' AS kind, arg_max(coalesce(failure_mode, check_name), own) AS cause,
           arg_max(answer_ref, own) AS ref, max(own.day) AS day
    FROM (SELECT *, {'day': day, 'ref': answer_ref, 'check': check_name} AS own FROM scores
          WHERE status = 'fail')
    GROUP BY case_id ORDER BY day DESC, case_id"""


def recent_scores(store: Store, suite: Suite) -> Selection:
    files, last = store.select(PRODUCTION_SCORES, suite.name), last_day(store, suite.name)
    first = last and suite.monitor and (last - timedelta(days=PRODUCTION_DAYS)).isoformat()
    return files.where(lambda file: bool(first) and file.keys["day"] > first)


def failing_answers(
    store: Store, suite: Suite, runs: list[RunResult], *, with_production: bool
) -> pa.Table:
    """Within a kind, a lower `rank` is to be read sooner. A case may be there several times."""
    with store.sql(scores=recent_scores(store, suite)) as database:
        logged = database.sql(_FAILING_ROWS).to_arrow_table().to_pylist() if with_production else []
    doubted = [
        {"case_id": one.case_id, "kind": "suspect", "ref": run_ref(one.run_id, one.trial)}
        for one in (suspect_labels(store, suite, runs[0]) if runs else ())
    ]
    rows = [*doubted, *logged, *(row for run in runs for row in _of_run(store, run))]
    return pa.Table.from_pylist([row | {"rank": n} for n, row in enumerate(rows)], _SCHEMA)


def _of_run(store: Store, run: RunResult) -> Iterator[Row]:
    with open_failures(store, run, most=_MOST_CASES) as database:
        found = group_failures(database)
        trials = dict(
            database.sql("SELECT case_id, failed_trial FROM known WHERE failed > 0").fetchall()
        )
    causes = [(group.description, group) for group in found.groups] + [("", found.rest)]
    for cause, part in causes:
        for case in part.case_ids:
            ref = run_ref(run.run_id, trials[case])
            yield {"case_id": case, "kind": "failures", "cause": cause, "ref": ref}
