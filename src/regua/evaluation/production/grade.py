"""Grades the sampled rows with the checks and metrics that production gives enough for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from regua.calls.cache import CallCache
from regua.common.progress import Progress
from regua.common.templates import USAGE_NAMES
from regua.common.values import as_input, as_structure, from_json
from regua.evaluation.metrics.measure import measure_all
from regua.evaluation.production.sample import Row, Sample
from regua.evaluation.responses.reading import read_response
from regua.evaluation.scores.trials import GradingItem, grade_all, to_trial, verdict_without_checks
from regua.kinds.candidates.base import Case
from regua.kinds.checks.base import Verdict
from regua.store.store import Store
from regua.store.tables.production import MONITOR_ID
from regua.suite.model import Suite

_ROWS_A_BATCH = 1024
_NEVER_LOGGED = {"expected": "a label", "outcome": "an outcome"} | {n: n for n in USAGE_NAMES}
_UNREAD = dict.fromkeys(["outcome", "error", "reply", "reasoning", "refusal", *USAGE_NAMES])


@dataclass(frozen=True)
class GradedRow:
    row: Row
    overall: Verdict
    verdicts: dict[str, Verdict]
    readings: list[Row]


def without_labels(suite: Suite, sample: Sample) -> tuple[Suite, dict[str, str]]:
    """The suite with only what can grade these rows; and what each of the others needs."""
    lacking = _NEVER_LOGGED | ({} if sample.has_transcripts else {"transcript": "a transcript"})
    left_out = {
        name: need
        for name, grader in (*suite.checks.items(), *suite.metrics.items())
        if (need := next((lacking[part] for part in lacking if part in grader.needs), None))
    }
    checks = {name: check for name, check in suite.checks.items() if name not in left_out}
    metrics = {name: metric for name, metric in suite.metrics.items() if name not in left_out}
    return suite.changed(checks=checks, metrics=metrics, case_checks={}), left_out


def grade_sample(
    store: Store, suite: Suite, sample: Sample, progress: Progress
) -> Iterator[GradedRow]:
    """A judge's replies on the rows of held-out families are kept with the held-out data.
    The caller holds the asking lock."""
    for split in ("dev", "heldout") if suite.graders else ():
        rows = [row for row in sample.rows if row["is_dev"] == (split == "dev")]
        keys: dict[str, Any] = {"run_id": f"{MONITOR_ID}{sample.day:%Y%m%d}", "day": sample.day}
        keys |= {"split": split, "dataset_version": None, "candidate": None}
        cache = CallCache(store, suite, keys, progress)
        for start in range(0, len(rows), _ROWS_A_BATCH):
            batch = rows[start : start + _ROWS_A_BATCH]
            answered = [as_answered(suite, row, n) for n, row in enumerate(batch)]
            graded = grade_all(suite.checks, [item for _, item in answered], cache)
            readings: list[list[Row]] = [[] for _ in batch]
            for one in measure_all(suite, [(r, item.trial) for r, item in answered], cache):
                readings[one["trial"]].append(one)
            for row, verdicts, own in zip(batch, graded, readings, strict=True):
                yield GradedRow(row, *verdicts, own)


def as_answered(suite: Suite, row: Row, number: int = 0) -> tuple[Row, GradingItem]:
    """The row as a response, and as its checks see it."""
    response = read_response(_UNREAD | row | {"trial": number, "missing": False})
    if row["output"] is None and row["transcript"] is None:
        response |= {"missing": True, "error": "no answer was logged"}
    metadata = dict.fromkeys(suite.metadata_names) | from_json(row["metadata"] or "{}")
    attached = from_json(row["attachments"] or "[]")
    case = Case(as_input(row["input"]), as_structure(row["context"]), metadata, attached)
    trial = replace(to_trial(case, None, response), is_unlabelled=True)
    instead = verdict_without_checks(response)
    return response, GradingItem(row["case_id"], trial, instead, reply=response["reply"])
