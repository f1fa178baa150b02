"""Production's own answers, graded day by day."""

from regua.store.schema import CASE_ID, DAY, ERASED, SUITE, Column, Table
from regua.store.tables.feedback import FEEDBACK
from regua.store.tables.metrics import METRICS
from regua.store.tables.runs import SCORES

# Starts the `run_id` under which a day's judges are paid, and their replies are stored.
MONITOR_ID = "m_"

PRODUCTION = Table(
    "production",
    (
        SUITE,
        DAY,
        Column(
            "dimension",
            "VARCHAR",
            "all; or check, failure_mode, source or metadata.NAME, which are of dev rows alone.",
        ),
        Column("value", "VARCHAR", "The check's name, the failure mode, and so on. For all, all."),
        Column("n", "BIGINT", "Rows in the sample."),
        Column("passed", "BIGINT", "Those that passed."),
        Column("failed", "BIGINT", "Those that failed."),
        Column("errored", "BIGINT", "Those left unresolved by an error, or by the budget."),
        Column("skipped", "BIGINT", "Those with no answer or other data, or that no check covers."),
        Column("pass_rate", "DOUBLE", "passed / n. NULL if nothing was graded."),
        Column("pass_rate_max", "DOUBLE", "The rate if every unresolved row had passed."),
        Column("ci_low", "DOUBLE", "The low end of the 95% interval of pass_rate."),
        Column("ci_high", "DOUBLE", "The high end of that of pass_rate_max."),
        Column("n_rows", "BIGINT", "All its rows, sampled or not. NULL for a check or a mode."),
        Column("rated", "BIGINT", "Of those, the ones that a user rated."),
        Column("rated_down", "BIGINT", "Of those, the thumbs-down and the escalated."),
        Column("filtered", "VARCHAR[]", "Sources whose where or sample leaves rows out."),
        Column("is_partial", "BOOLEAN", "It was graded before the day had ended."),
        Column("checks_fingerprint", "VARCHAR", "A hash of its checks. Two are never compared."),
        Column("graded_at", "TIMESTAMP", "UTC."),
        # How many independent rows the sample is worth, given its sessions.
        Column("size", "DOUBLE"),
    ),
    erased={"value": ERASED},
    # The stamps are hashes of the day's rows, and of all that grades them.
    keys={"day": str, "rows_stamp": str, "graders_stamp": str, "has_errors": bool},
)

PRODUCTION_SCORES = Table(
    "production_scores",
    (
        SUITE,
        DAY,
        *FEEDBACK.pick("source", "feedback_id"),
        CASE_ID,
        *SCORES.pick("check_name", "status", "score", "reason"),
        Column("failure_mode", "VARCHAR", "The one that the check measures."),
        # What the review queue finds the row's answer by.
        Column("answer_ref", "VARCHAR"),
    ),
    erased={"reason": None},
    keys={"day": str},
)

PRODUCTION_METRICS = Table(
    "production_metrics",
    (
        SUITE,
        DAY,
        *METRICS.pick("metric"),
        Column("value", "DOUBLE", "Of the sampled rows that were measured. NULL if none was."),
        *METRICS.pick("ci_low", "ci_high"),
        Column("n", "BIGINT", "The rows that the value is of."),
        Column("unresolved", "BIGINT", "Rows that the metric could not measure. Not in n."),
        *METRICS.pick("better"),
        Column("fingerprint", "VARCHAR", "A hash of the metric's settings and code."),
    ),
    keys={"day": str},
)
