"""The scores asset and its checks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg
import pyarrow as pa
import pyarrow.compute as pc

from regua.assets.guard import Guard, broken
from regua.assets.wiring import Resources, day_and_candidate, days_by_candidate, launch_id, stage
from regua.responses.runs import answered_run
from regua.scores.grade import Graded, grade_run
from regua.store.tables.runs import SCORES
from regua.suite.model import Suite

_CHECKS = {
    "every_trial_present": "Each planned trial has exactly one verdict.",
    "every_score_versioned": "Each score names its version, its run and both fingerprints.",
}


def scores_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "scores",
        after="responses",
        checks=_CHECKS,
        partitions_def=days_by_candidate(suite),
        description="One row per check on a trial. Materialize it again to regrade, with no calls.",
    )
    def scores(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> Iterator[Any]:
        store, progress = regua
        guard, launch = Guard(), launch_id(context)

        def work() -> Graded:
            run = answered_run(store, suite.name, *day_and_candidate(context), launch)
            return grade_run(store, suite, run, launch, partial(_validate, guard), progress)

        graded = yield from guard.run(work)
        yield dg.MaterializeResult(
            metadata={
                "run_id": graded.run.run_id,
                "dataset_version": graded.run.dataset_version,
                "trials": graded.trials.n_rows,
                "scores": graded.scores.n_rows,
            },
            check_results=guard.results,
        )

    return scores


def _validate(guard: Guard, graded: Graded) -> None:
    run, trials = graded.run, graded.trials.arrow(["case_id", "trial"])
    position = pc.index_in(trials["case_id"], graded.case_ids)
    slots = pc.add(pc.multiply(position.cast(pa.int64()), run.trials), trials["trial"])
    guard.require(
        "every_trial_present",
        pa.table({"trial": trials["trial"], "planned_slot": slots}),
        ("ExpectTableRowCountToEqual", {"value": len(graded.case_ids) * run.trials}),
        (
            "ExpectColumnValuesToBeBetween",
            {"column": "trial", "min_value": 1, "max_value": run.trials},
        ),
        ("ExpectColumnValuesToNotBeNull", {"column": "planned_slot"}),
        ("ExpectColumnValuesToBeUnique", {"column": "planned_slot"}),
        otherwise=broken("A planned trial is missing, or is there twice"),
    )
    names = ["dataset_version", "run_id", "candidate_fingerprint", "check_fingerprint"]
    distinct = (pa.table(b).group_by(names).aggregate([]) for b in graded.scores.batches(names))
    guard.require(
        "every_score_versioned",
        pa.concat_tables([SCORES.schema.empty_table().select(names), *distinct]),
        *(("ExpectColumnValuesToNotBeNull", {"column": name}) for name in names),
        ("ExpectColumnValuesToBeInSet", {"column": names[0], "value_set": [run.dataset_version]}),
        otherwise=broken("A score does not name its version"),
    )
