"""Reviewers' verdicts, each with a copy of what they were shown."""

from regua.store.schema import Column, Table
from regua.store.tables.datasets import LABELS, UNDOING

REVIEWS = Table(
    "reviews",
    (
        *LABELS.pick("suite", "case_id", "text_id", "decided_by", "decided_at"),
        Column("verdict", "VARCHAR", "pass or fail; keep or drop for a case with no answer."),
        Column("answered_by", "VARCHAR", "The candidate whose answer it was, or production."),
        Column("output", "VARCHAR", "The answer that was judged."),
        Column("expected", "VARCHAR", "The label that the reviewer gave, if any."),
        Column("failure_mode", "VARCHAR", "Their name for what went wrong."),
        Column("note", "VARCHAR", "Their note."),
        *UNDOING,
        # Equal when a form or a workbook's row is sent twice.
        Column("submission", "VARCHAR"),
        # Where the answer was found, and a hash of it: candidates often give the same answer.
        Column("answer_ref", "VARCHAR"),
        Column("answer_hash", "VARCHAR"),
        # A source may edit its row, and a verdict must go on meaning what it meant.
        Column("input", "VARCHAR"),
        Column("context", "VARCHAR"),
        Column("metadata", "JSON"),
        Column("label", "VARCHAR"),
        Column("label_is_json", "BOOLEAN"),
        Column("transcript", "JSON"),
        Column("outcome", "JSON"),
        # The id of the form or the workbook, and the review that the same form or row gave before.
        Column("sitting", "VARCHAR"),
        Column("replaces", "VARCHAR"),
        # Whether `decided_by` is only a login name.
        Column("by_login", "BOOLEAN"),
        # Whether this pass makes its answer the label, should the case be left without one.
        Column("may_label", "BOOLEAN"),
    ),
    erased=dict.fromkeys(["input", "context", "metadata", "label", "expected", "note"])
    | dict.fromkeys(["output", "transcript", "outcome"]),
)
