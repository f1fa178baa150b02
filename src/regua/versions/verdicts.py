"""People's verdicts on answers, in the form that a check can be measured against."""

from dataclasses import dataclass
from typing import Any

from regua.checks.base import Trial
from regua.store.store import Store
from regua.store.tables.datasets import STANDING
from regua.store.tables.review import LATEST_VERDICT, REVIEWS
from regua.suite.model import Suite
from regua.values import as_input, as_structure, from_json

_VERDICTS = f"""
    FROM (FROM (FROM reviews {STANDING}) {LATEST_VERDICT})
    WHERE verdict IN ('pass', 'fail') AND input IS NOT NULL ORDER BY decided_at, case_id"""


@dataclass(frozen=True)
class HumanVerdict:
    case_id: str
    trial: Trial
    passed: bool
    failure_mode: str | None
    reviewer: str


def human_verdicts(store: Store, suite: Suite) -> list[HumanVerdict]:
    """Each reviewer's latest verdict on each dev answer, oldest first. Purged ones are left out."""
    with store.sql(reviews=store.select(REVIEWS, suite.name, heldout=False)) as database:
        rows = database.sql(_VERDICTS).to_arrow_table().to_pylist()
    return [
        HumanVerdict(
            case_id=row["case_id"],
            trial=_trial(suite, row),
            passed=row["verdict"] == "pass",
            failure_mode=row["failure_mode"],
            reviewer=row["decided_by"],
        )
        for row in rows
    ]


def _trial(suite: Suite, row: dict[str, Any]) -> Trial:
    transcript, outcome = row["transcript"], row["outcome"]
    return Trial(
        input=as_input(row["input"]),
        context=as_structure(row["context"]),
        metadata=dict.fromkeys(suite.metadata_names) | from_json(row["metadata"] or "{}"),
        expected=from_json(row["label"]) if row["label_is_json"] else row["label"],
        output=row["output"],
        transcript=None if transcript is None else from_json(transcript),
        outcome=None if outcome is None else from_json(outcome),
    )
