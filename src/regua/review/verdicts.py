"""People's verdicts on answers, in the form that a check can be measured against."""

from dataclasses import dataclass
from typing import Any

from regua.common.chats import current_input
from regua.common.values import as_structure, from_json
from regua.ingest.cases.settled import open_settlement
from regua.ingest.versions.published import case_files, days_versions
from regua.kinds.checks.base import Trial
from regua.review.items import AS_FAILING
from regua.store.store import Store
from regua.suite.model import Suite

# A verdict's copy of the label holds, unless that was a reviewer's and no longer counts.
_VERDICTS = """
    WITH present AS (
        SELECT case_id, coalesce(settled.expected, if(
                   label_source <> 'reviewer' OR cases.expected = passed_answer,
                   cases.expected, NULL)) AS label, expected_is_json
        FROM settled LEFT JOIN cases USING (case_id)),
    void AS (
        SELECT DISTINCT case_id, labels.expected AS label, present.label AS successor,
               coalesce(expected_is_json AND json_valid(present.label), false) AS is_json
        FROM (FROM labels UNION ALL BY NAME FROM stored_labels) labels JOIN present USING (case_id)
        WHERE labels.expected IS DISTINCT FROM present.label)
    SELECT latest_verdicts.* REPLACE (
        if(void.label IS NULL, latest_verdicts.label, successor) AS label,
        coalesce(is_json, label_is_json) AS label_is_json)
    FROM latest_verdicts LEFT JOIN void USING (case_id, label)
    WHERE verdict IN ('pass', 'fail') AND input IS NOT NULL ORDER BY decided_at, case_id"""


@dataclass(frozen=True)
class HumanVerdict:
    case_id: str
    trial: Trial
    passed: bool
    failure_mode: str | None
    reviewer: str
    was_picked_as_failing: bool


def human_verdicts(store: Store, suite: Suite) -> list[HumanVerdict]:
    """Each reviewer's latest verdict on each dev answer, oldest first. Purged ones are left out."""
    days = days_versions(store, suite.name)
    cases = case_files(store, suite.name, days[max(days)] if days else "", "dev")
    with open_settlement(store, suite.name, False, cases=cases) as database:
        rows = database.sql(_VERDICTS).to_arrow_table().to_pylist()
    return [
        HumanVerdict(
            case_id=row["case_id"],
            trial=_trial(suite, row),
            passed=row["verdict"] == "pass",
            failure_mode=row["failure_mode"],
            reviewer=row["decided_by"],
            was_picked_as_failing=(row["answer_ref"] or "").endswith(AS_FAILING),
        )
        for row in rows
    ]


def _trial(suite: Suite, row: dict[str, Any]) -> Trial:
    transcript, outcome = row["transcript"], row["outcome"]
    return Trial(
        input=current_input(row["input"]),
        context=as_structure(row["context"]),
        metadata=dict.fromkeys(suite.metadata_names) | from_json(row["metadata"] or "{}"),
        expected=from_json(row["label"]) if row["label_is_json"] else row["label"],
        output=row["output"],
        transcript=None if transcript is None else from_json(transcript),
        outcome=None if outcome is None else from_json(outcome),
    ).as_read()
