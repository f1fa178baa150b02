import pytest

from regua.stats.rates import wilson
from regua.web.report import render_report
from tests.support.git import git
from tests.support.lab import EQUALS, day, sentence

SOURCE = {"file": "rows.jsonl"}


def asked(n, times, days_ago=0, **columns):
    row = {"input": sentence(n), "expected": "yes", "time": f"{day(days_ago)}T00:00"} | columns
    return [row | {"id": f"{n}-{days_ago}-{copy}-{columns}"} for copy in range(times)]


def passing(condition):
    return {
        "echo": "{% set n = input.split()[0] | int %}{{ 'yes' if " + condition + " else 'no' }}"
    }


def test_traffic_is_recent_production_rows_each_once_and_stays_with_the_run(lab):
    rows = [*asked(0, 6, 2), *asked(0, 6, 2), *asked(1, 2, 11), *asked(1, 9, 12), *asked(2, 1, 20)]
    lab.write("chosen.jsonl", asked(1, 5) + asked(3, 5))
    lab.write("made.jsonl", asked(1, 5, 1))
    sources = [SOURCE | {"where": "rating != 'up'"}, {"file": "chosen.jsonl", "curated": True}]
    sources.append({"file": "made.jsonl", "origin": "synthetic"})
    waiting = asked(4, 2, 2, expected=None)
    lab.configure(rows + waiting, sources=sources, traffic_days=10, checks=EQUALS)
    result = lab.configure(candidates={"a": passing("n")}).evaluate()
    interval = wilson(0.25, 8**2 / (6**2 + 2**2))
    assert (result["pass_rate"], result["traffic_rate"]) == (0.75, 0.25)
    assert (result["traffic_low"], result["traffic_high"]) == pytest.approx(
        (interval.low, interval.high)
    )
    assert (result["traffic_share"], result["traffic_filtered"]) == (0.8, ["rows.jsonl"])

    later = lab.configure(rows + asked(1, 16, 2)).evaluate()
    assert (later["dataset_version"], later["traffic_rate"]) == (result["dataset_version"], 0.75)
    again = "sum(traffic * (status = 'pass')::INT) / sum(traffic)"
    assert lab.column(f"SELECT {again} FROM history.trials GROUP BY run_id ORDER BY run_id") == [
        0.25,
        0.75,
    ]
    assert lab.evaluate(on=day(11))["traffic_rate"] == 1


@pytest.mark.service
def test_breaking_a_quarter_of_all_requests_holds_the_gate_back(lab):
    rows = [row for n in range(300) for row in asked(n, {7: 100, 9: 3}.get(n, 1))]
    candidates = {
        "old": passing("true"),
        "new": passing("n not in (3, 7, 9)"),
        "fine": passing("n"),
    }
    lab.configure(rows, checks=EQUALS, candidates=candidates, baseline="old", gate={"margin": 0.05})
    lab.evaluate_each(candidates)
    decided = lab.regua("gate", "demo", "new", "--json", expect=3).json
    verdicts = {rule["name"]: rule["verdict"] for rule in decided["rules"]}
    assert (verdicts["margin"], verdicts["traffic"]) == ("pass", "inconclusive")
    assert decided["comparison"]["traffic_diff"] == pytest.approx(-104 / 401)
    assert [row["traffic_share"] * 401 for row in decided["broken"]] == pytest.approx([100, 3, 1])
    lab.regua("gate", "demo", "fine")

    git(lab, "init", "--initial-branch", "main")
    git(lab, "add", "datasets")
    git(lab, "commit", "-m", "Add the suite")
    lab.configure(candidates=candidates | {"old": passing("n != 7")})
    assert (
        "By traffic it loses 24.9"
        in lab.regua("gate", "demo", "old", "--base", "main", expect=3).text
    )

    lab.configure(candidates=candidates, gate={"margin": 0.05, "weight": "traffic"})
    lab.regua("gate", "demo", "new", expect=1)
    lab.regua("gate", "demo", "fine", expect=3)  # One case is a quarter of the evidence.
    lab.configure(gate={"floor": 0.95, "weight": "traffic"})
    assert "by traffic 74.1%" in lab.regua("gate", "demo", "new", expect=1).text


@pytest.fixture
def sliced(lab):
    rows = [
        row
        for n in range(120)
        for row in asked(n, 1, 1, lang="zh" if n < 60 else "en", app="ab"[n % 2], shop=min(n, 99))
    ]
    rows += asked(119, 30, lang="zh", app="web", shop=99)
    lab.configure(rows, sources=[SOURCE | {"metadata": ["app", "lang", "shop"]}], checks=EQUALS)
    lab.configure(candidates={"old": passing("true"), "new": passing("n < 90")}, baseline="old")
    return lab


def test_each_row_counts_under_its_own_value_and_rare_values_are_other(sliced):
    sliced.evaluate("new")
    columns = "value, n_cases, pass_rate, traffic_rows, traffic_rate, stands_out"
    rows = sliced.sql(f"SELECT dimension, {columns} FROM slices WHERE dimension LIKE 'metadata.%'")
    found = {(dimension[9:], value): tuple(rest) for dimension, value, *rest in rows}
    assert found["lang", "en"] == (60, 0.5, 60, 0.5, True)
    assert found["lang", "zh"] == (60, 1, 90, pytest.approx(2 / 3), True)
    assert found["app", "a"] == (60, 0.75, 60, 0.75, False)
    assert found["app", "web"] == (0, None, 30, 0, None)
    shops = {value: row[0] for (dimension, value), row in found.items() if dimension == "shop"}
    assert (len(shops), shops["99"], shops["other"], sum(shops.values())) == (51, 21, 50, 120)


@pytest.mark.service
def test_the_clearly_different_slices_come_first_wherever_people_look(sliced):
    said = sliced.regua("run").text
    assert said.index("lang = en") < said.index("app = a")
    assert "stand for 150 production rows" in said
    compared = sliced.regua("compare", "demo", "old", "new", "--json").json["slices"]
    first = next(row for row in compared if row["dimension"].startswith("metadata."))
    assert (first["value"], first["broken"], first["traffic_diff"]) == ("en", 30, -0.5)
    assert "lang = en *" in sliced.regua("compare", "demo", "old", "new").text
    page = render_report(sliced.store, sliced.suite, None)
    assert page.index("lang = en") < page.index("app = a")
    assert "20.7% of traffic" in page


def test_the_gate_weighs_by_traffic_that_came_after_the_run(lab):
    rows = [row for n in range(200) for row in asked(n, 1)]
    candidates = {"old": passing("true"), "new": passing("n != 7")}
    lab.configure(rows, checks=EQUALS, candidates=candidates, baseline="old", gate={"margin": 0.05})
    lab.evaluate_each(candidates)
    lab.regua("gate", "demo", "new")
    lab.configure(rows + asked(7, 301)).build()
    assert "By traffic it loses 60.2" in lab.regua("gate", "demo", "new", expect=3).text


def test_rows_that_traffic_leaves_out_are_told(lab):
    lab.write("untimed.jsonl", asked(1, 3, time=None))
    rows = [row | {"id": None} for row in asked(0, 5)]
    lab.configure(rows, sources=[SOURCE, {"file": "untimed.jsonl"}], start=day(60)).build()
    said = " ".join(lab.notes.said)
    assert "Traffic leaves out 3 rows of untimed.jsonl with no time" in said
    assert "Traffic leaves out 4 rows of rows.jsonl: with no id" in said


def test_a_missing_value_and_one_that_is_no_cases_own_have_slices(lab):
    rows = [*asked(0, 1, 2, lang="en"), *asked(0, 9, lang="zh"), *asked(0, 2), *asked(1, 1)]
    candidates = {"old": passing("true"), "new": passing("n")}
    lab.configure(rows, sources=[SOURCE | {"metadata": ["lang"]}], checks=EQUALS)
    lab.configure(candidates=candidates).evaluate_each(candidates)
    query = "SELECT value, n_cases, traffic_rows FROM slices WHERE dimension = 'metadata.lang'"
    assert sorted(lab.sql(f"{query} AND candidate = 'new'")) == [
        ("(missing)", 1, 3), ("en", 1, 1), ("zh", 0, 9)
    ]  # fmt: skip
    compared = lab.regua("compare", "demo", "old", "new", "--json").json
    first = next(row for row in compared["slices"] if row["dimension"] == "metadata.lang")
    assert (first["value"], first["n"], first["traffic_diff"]) == ("zh", 0, -1)
    assert "lang = zh" in lab.regua("compare", "demo", "old", "new").text
