"""Metrics, from each trial's readings to a run's numbers."""

from regua.store.schema import CASE_ID, Column, Table
from regua.store.tables.runs import OF_RUN, RUN, TRIALS

MEASUREMENTS = Table(
    "measurements",
    (
        *RUN,
        CASE_ID,
        *TRIALS.pick("trial"),
        Column(
            "metric", "VARCHAR", "Its name in suite.yaml. Where `when` is false there is no row."
        ),
        Column("part", "VARCHAR", "A field, or recall, mrr or ndcg. Empty for the metric itself."),
        Column("value", "DOUBLE", "NULL if the trial is unresolved for this metric."),
        Column("reason", "VARCHAR", "Why it has no value, or why it has this one."),
        Column("expected", "VARCHAR", "Of a classification: the label."),
        Column("predicted", "VARCHAR", "Of a classification: the answer, if it is short."),
    ),
    erased=dict.fromkeys(["reason", "expected", "predicted"]),
    # Both are by metric. A form says how its readings become numbers.
    keys=OF_RUN | {"forms": dict, "fingerprints": dict},
)

METRICS = Table(
    "metrics",
    (
        *RUN,
        Column("metric", "VARCHAR", "Such as length, intent.macro_f1 or intent.recall.billing."),
        Column("value", "DOUBLE", "Of the headline trials that were measured. NULL if none was."),
        Column("ci_low", "DOUBLE", "The low end of its 95% interval."),
        Column("ci_high", "DOUBLE", "The high end."),
        Column("n", "BIGINT", "The trials that the value is of."),
        Column("unresolved", "BIGINT", "Trials that the metric could not measure. Not in n."),
        Column("better", "VARCHAR", "higher or lower."),
    ),
    keys=OF_RUN | {"is_detail": bool},  # Each class's and each field's numbers are details.
)

CONFUSIONS = Table(
    "confusions",
    (
        *RUN,
        Column("metric", "VARCHAR", "A classification's name."),
        Column("expected", "VARCHAR", "The label."),
        Column("predicted", "VARCHAR", "The class that the answer named, or (no class)."),
        Column("n", "BIGINT", "Headline trials."),
    ),
    keys=OF_RUN,
)
