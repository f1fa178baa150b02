"""The checks on a run's scores, before they are committed."""

import pyarrow as pa
import pyarrow.compute as pc

from regua.common.guard import DataChecks, Guard
from regua.evaluation.runs import Run
from regua.store.selection import Selection

SCORE_CHECKS = DataChecks(
    {
        "every_trial_present": "Each planned trial has exactly one verdict.",
        "every_score_versioned": "Each score names its version, its run and both fingerprints.",
    },
    {},
)
_NAMES = ["dataset_version", "run_id", "candidate_fingerprint", "check_fingerprint"]


def validate_scores(
    guard: Guard, run: Run, planned: pa.ChunkedArray, trials: Selection, scores: Selection
) -> None:
    """`planned` are the ids of the run's cases."""
    graded = trials.arrow(["case_id", "trial"])
    is_planned = pc.field("case_id").isin(planned) & pc.field("trial").isin(
        range(1, run.trials + 1)
    )
    distinct = graded.filter(is_planned).group_by(["case_id", "trial"]).aggregate([])
    guard.require(
        "every_trial_present",
        len(graded) == len(distinct) == len(planned) * run.trials,
        "A planned trial is missing, or is there twice",
    )
    guard.require(
        "every_score_versioned",
        all(
            not any(column.null_count for column in batch.columns)
            and {*pc.unique(batch["dataset_version"]).to_pylist()} <= {run.dataset_version}
            for batch in scores.batches(_NAMES)
        ),
        "A score does not name its version",
    )
