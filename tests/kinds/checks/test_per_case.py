import pytest

from regua.analysis.proofs.prove import prove
from regua.common.errors import InputError
from tests.support.judges import judge, verdict
from tests.support.lab import EQUALS, counts

CURATED = [{"file": "rows.jsonl", "curated": True}]
LIVE = {"live": {"recorded": "production"}}


def row(*checks, **fields):
    return {"input": "q", "output": "yes", "expected": "yes", "checks": list(checks)} | fields


def contains(value, **settings):
    return {"type": "contains", "value": value} | settings


def test_they_are_graded_beside_the_suites_and_are_part_of_the_version(lab):
    rows = [row(contains("y")), row(contains("z")), row(checks={"right": contains("s")})]
    first = lab.configure(rows, sources=CURATED, candidates=LIVE, checks=EQUALS).evaluate()
    assert dict(lab.sql("SELECT check_name, status FROM scores")) == {
        "right": "pass",
        "right_2": "pass",
        "contains": "pass",
        "contains_2": "fail",
    }
    assert lab.configure(rows[::-1]).build().version == first["dataset_version"]
    assert lab.configure(rows[:1]).build().version != first["dataset_version"]
    assert [(c.check_name, c.holds) for c in prove(lab.store, lab.suite, lab.notes).checks] == [
        ("right", True),
        ("contains", True),
    ]


def test_production_rows_carry_none(lab):
    lab.configure([row(contains("z"))], candidates=LIVE, checks=EQUALS)
    assert counts(lab.evaluate()) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "python", "function": "x.py:f"},
        {
            "type": "composite",
            "checks": [{"type": "judge", "criterion": "x", "judge": {"model": "m"}}],
        },
        {"type": "json", "schema": "/etc/passwd"},
        contains("a", critical=True),
        {"use": "gone"},
        {"type": "contians"},
    ],
)
def test_a_case_cannot_name_code_a_model_or_a_file(lab, check):
    with pytest.raises(InputError, match=r"rows\.jsonl:1: checks: "):
        lab.configure([row(check)], sources=CURATED).pull()


def test_a_judge_that_cases_use_must_be_calibrated_and_editing_it_outdates_the_run(lab, server):
    server.reply = lambda request: verdict("It is short" in request.body["messages"][0]["content"])
    lab.write("labels.csv", "input,output,label\nq,no,fail\nother,no,fail\n")
    rubric = judge(server, labels={"file": "labels.csv"})
    lab.configure(
        [row({"use": "rubric", "criterion": "It is short."})], sources=CURATED, candidates=LIVE
    )
    assert (
        lab.configure(case_checks={"rubric": rubric}, gate={"floor": 0.1}).evaluate()["passed"] == 1
    )
    assert "not been calibrated" in lab.regua("gate", "demo", "live", expect=3).text
    found = lab.regua("calibrate", "demo", "rubric", "--json").json
    assert (found["fp"], found["n_not_applicable"]) == (1, 1)
    lab.configure(case_checks={"rubric": rubric | {"judge": server.model("other")}})
    assert "checks have been edited" in lab.regua("gate", "demo", "live", expect=3).text


@pytest.mark.parametrize(
    ("threshold", "status"), [(None, "fail"), (0.3, "pass"), (0.6, "error"), (0.7, "fail")]
)
def test_a_composite_with_an_error_decides_only_if_that_could_not_matter(lab, threshold, status):
    parts = [contains("y"), contains("z"), {"type": "expr", "value": "1"}]
    check = {"type": "composite", "checks": parts, "threshold": threshold}
    lab.configure([row()], candidates=LIVE, checks={"all": check}).evaluate()
    assert lab.column("SELECT status FROM scores") == [status]
