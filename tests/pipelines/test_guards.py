"""Each guard stops a fault that is planted in the stage before it."""

from dataclasses import replace

import pyarrow as pa
import pytest

from regua.assets.wiring import eval_partition
from regua.evaluation.scores import grade
from regua.ingest.feedback import pull
from regua.ingest.versions import publish
from regua.kinds.checks.base import Check
from regua.pipelines.definitions import definitions
from regua.store.tables.datasets import CASES, DATASET_VERSIONS, DATASETS
from regua.store.tables.feedback import FEEDBACK, FEEDBACK_TEXT
from regua.store.tables.runs import RESULTS, SCORES, TRIALS
from tests.support.lab import EQUALS, day, numbered


def twice(table):
    return pa.concat_tables([table, table[:1]])


def with_a_gap(table, name):
    values = pa.array([None, *table[name].to_pylist()[1:]], table[name].type)
    return table.set_column(table.schema.get_field_index(name), name, values)


@pytest.fixture
def plant(lab, monkeypatch):
    """Makes a function of the core return a spoiled result."""
    candidates = {"live": {"recorded": "production"}}
    lab.configure(numbered(3, output="yes", time=day()), checks=EQUALS, candidates=candidates)

    def spoil_result(owner, name, spoil):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: spoil(real(*given, **named)))

    return spoil_result


def failed_checks(lab, job, partition):
    job = definitions(lab.root).resolve_job_def(job)
    result = job.execute_in_process(partition_key=partition, raise_on_error=False)
    assert not result.success
    checks = result.get_asset_check_evaluations()
    return [(check.asset_key.path[-1], check.check_name) for check in checks if not check.passed]


def stored(lab, *tables):
    return [table.name for table in tables if lab.store.select(table)]


@pytest.mark.parametrize(
    ("guard", "spoil"),
    [
        ("rows_accounted_for", lambda pulled: replace(pulled, kept=pulled.kept - 1)),
        ("ids_unique", lambda pulled: replace(pulled, in_window=twice(pulled.in_window))),
        ("ids_unique", lambda p: replace(p, in_window=with_a_gap(p.in_window, "case_id"))),
    ],
)
def test_feedback_that_lost_or_doubled_a_row_is_not_stored(lab, plant, guard, spoil):
    plant(pull, "_count", spoil)
    assert failed_checks(lab, "demo_dataset", str(day())) == [("feedback", guard)]
    assert stored(lab, FEEDBACK, FEEDBACK_TEXT, DATASETS) == []


@pytest.mark.parametrize("column", ["input", "expected"])
def test_a_dataset_with_an_incomplete_case_is_not_published(lab, plant, column):
    plant(publish, "build_dataset", lambda new: replace(new, cases=with_a_gap(new.cases, column)))
    assert failed_checks(lab, "demo_dataset", str(day())) == [("dataset", "cases_complete")]
    assert stored(lab, FEEDBACK, CASES, DATASET_VERSIONS, DATASETS) == ["feedback"]


@pytest.mark.parametrize(
    ("guard", "owner", "name", "spoil"),
    [
        ("every_trial_present", grade, "_graded", lambda trials: list(trials)[1:]),
        ("every_trial_present", grade, "_graded", lambda trials: [next(trials)] * 3),
        ("every_score_versioned", Check, "fingerprint", lambda _: None),
    ],
)
def test_scores_that_are_partial_or_unversioned_give_no_result(
    lab, plant, guard, owner, name, spoil
):
    lab.build()
    plant(owner, name, spoil)
    assert failed_checks(lab, "demo_eval", eval_partition(day(), "live")) == [("scores", guard)]
    assert stored(lab, SCORES, TRIALS, RESULTS) == []
