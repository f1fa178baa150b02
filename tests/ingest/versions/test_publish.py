from dataclasses import replace

import pytest

from regua.ingest.cases import decisions
from regua.ingest.versions import publish
from tests.support.lab import day, numbered


def test_a_version_is_its_content_and_not_its_counts(lab):
    first = lab.configure(numbered(3)).build().version
    assert lab.configure(numbered(3) + numbered(2, rating="down")).build().version == first
    assert lab.column("SELECT max(occurrences) FROM latest_cases") == [2]
    second = lab.configure(numbered(3, expected="no")).build().version
    assert lab.sql("SELECT dataset_version, parent_version FROM dataset_versions") == [
        (first, None),
        (second, first),
    ]
    assert lab.column("SELECT dataset_version FROM datasets") == [second]
    assert lab.column(f"SELECT DISTINCT expected FROM cases WHERE dataset_version = '{first}'") == [
        "yes"
    ]


def test_a_day_holds_the_feedback_up_to_its_end(lab):
    rows = numbered(1, time=day(90)) + numbered(1, 1, time=f"{day(2)}T23:59:59Z")
    lab.configure(rows + numbered(1, 2, time=f"{day(2)}T22:00:00-03:00"))
    assert [len(lab.cases(day(ago))) for ago in (30, 2, 1)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [("case_id", ["same"] * 2, "twice"), ("split", ["dev", "heldout"], "both splits")],
)
def test_a_version_that_fails_validation_is_never_published(
    lab, monkeypatch, column, values, message
):
    build = publish.build_dataset

    def damaged(*arguments):
        dataset = build(*arguments)
        index = dataset.cases.schema.get_field_index(column)
        cases = dataset.cases.set_column(index, column, [values])
        return replace(dataset, cases=cases)

    monkeypatch.setattr(publish, "build_dataset", damaged)
    assert message in lab.configure(numbered(2, group="one")).regua("run", expect=4).err
    assert lab.sql("FROM dataset_versions") == lab.sql("FROM cases", heldout=True) == []


def test_a_day_with_no_labelled_case_says_why(lab):
    lab.configure([{"input": "hi"}], require=["expected"])
    assert "1 wait for review because it has no expected" in lab.regua("run", expect=3).text


def test_a_label_given_during_a_build_does_not_restart_it(lab, monkeypatch):
    (case,) = lab.configure(numbered(1)).cases().values()
    build, built = publish.build_dataset, []

    def interrupted(*arguments):
        built.append(build(*arguments))
        if len(built) == 1:
            decisions.label(lab.store, lab.suite, case["case_id"], "no", None)
        return built[-1]

    monkeypatch.setattr(publish, "build_dataset", interrupted)
    lab.configure(numbered(2)).build()
    assert len(built) == 1
    assert lab.cases()[case["input"]]["expected"] == "no"
