import json
import subprocess
import sys

import duckdb
import pytest

from tests.support.lab import EQUALS, day, numbered, sentence


@pytest.mark.service
def test_a_new_project_runs_and_a_model_joins_its_candidates(lab, server, monkeypatch):
    lab.root.mkdir()
    lab.regua("init")
    assert "already exists" in lab.regua("init", expect=2).err
    shown = lab.regua("run").out
    assert "synthetic dev cases" in shown
    assert "Try next" in shown
    assert max(map(len, shown.splitlines())) <= 100
    rates = dict(lab.sql("SELECT candidate, pass_rate FROM results"))
    assert rates["english_keywords"] < rates["keywords"] - 0.1
    assert (
        "worse than the baseline" in lab.regua("gate", "triage", "english_keywords", expect=1).out
    )
    lab.regua("gate", "triage", "fuzzy_keywords")

    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    server.reply = lambda _: "**Bug.**"
    report = lab.regua("run", "--candidate", "keywords", "--model", "openai/gpt-4o-mini", "--json")
    rules, model = report.json["results"]
    assert (rules["calls"], model["calls"]) == (0, model["n_cases"])
    assert [model["passed"]] == lab.column(
        "SELECT count(*) FROM latest_cases WHERE expected = 'bug'"
    )
    assert server.requests[0].prompt.startswith("Route this support ticket.")


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "FROM results"]])
def test_quick_commands_import_nothing_slow(lab, arguments):
    lab.configure(numbered(1))
    command = [sys.executable, "-X", "importtime", "-m", "regua", *arguments]
    ended = subprocess.run(command, cwd=lab.root, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "litellm", "great_expectations"}


def test_sql_prints_three_formats_and_text_stays_text(lab):
    lab.configure([{"input": "=1+1 [bold]\x1b[2J", "expected": "007"}]).build()
    query = "SELECT input, expected, 'nan'::DOUBLE AS n FROM cases"
    assert lab.regua("sql", query, "--format", "json").json == [
        {"input": "=1+1 [bold]\x1b[2J", "expected": "007", "n": None}
    ]
    assert lab.regua("sql", query, "--format", "csv").out.splitlines()[1].startswith("'=1+1")
    assert "[bold]�[2J" in lab.regua("sql", query).out


def test_sql_reads_the_views_and_nothing_else(lab):
    lab.configure(numbered(1)).build()
    for query in [
        f"FROM '{lab.root}/warehouse/heldout/tables/*/*/*.parquet'",
        f"COPY cases TO '{lab.root}/out.csv'",
        "FROM feedback_text",
        "SELEC 1",
    ]:
        assert sentence(0) not in lab.regua("sql", query, expect=2).text


def test_dataset_commands_retire_relabel_list_and_diff(lab):
    old = lab.configure(numbered(4)).build()
    ids = {case["input"]: case["case_id"] for case in old.cases.to_pylist()}
    lab.regua("dataset", "retire", "demo", ids[sentence(0)], expect=2)
    lab.regua("dataset", "retire", "demo", "c_unknown", "--reason", "x", expect=2)
    lab.regua("dataset", "retire", "demo", ids[sentence(0)], "--reason", "policy changed")
    lab.regua("dataset", "label", "demo", ids[sentence(1)], "--expected", "no")
    with duckdb.connect(lab.warehouse / "evals.duckdb", read_only=True) as analysts:
        assert analysts.sql("SELECT expected FROM labels").fetchall() == [("no",)]
    new = lab.configure(numbered(6)).build()

    diff = lab.regua("dataset", "diff", "demo", "--json").json
    assert [diff[name] for name in ("old", "added", "retired", "relabelled")] == [
        old.version,
        2,
        1,
        1,
    ]
    assert "policy changed" in lab.regua("dataset", "diff", "demo", old.version[:8], day()).out
    listed = lab.regua("dataset", "list", "--json").json
    assert [(row["dataset_version"], row["n_dev"]) for row in listed] == [
        (old.version, 4),
        (new.version, 5),
    ]
    lab.regua("dataset", "retire", "demo", ids[sentence(0)], "--undo", "--reason", "back")
    assert sentence(0) in lab.cases()


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_an_export_reads_back_as_the_same_cases(lab, format):
    row = {"input": "=cmd|' /C calc'!A0", "context": ["ls | wc", "ok"], "expected": "007"}
    before = lab.configure([row]).cases()[row["input"]]
    lab.regua("dataset", "export", "demo", "-o", lab.folder / f"out.{format}")
    after = lab.configure(sources=[{"file": f"out.{format}"}]).cases()[row["input"]]
    assert json.loads(after["context"]) == ["ls | wc", "ok"]
    assert after["case_hash"] == before["case_hash"]


def test_a_run_on_an_old_version_is_only_in_history(lab):
    lab.configure(numbered(2, output="yes"), checks=EQUALS)
    old = lab.configure(candidates={"live": {"recorded": "production"}}).evaluate()
    lab.configure(numbered(3, output="yes")).evaluate()
    lab.regua("run", "--dataset-version", old["dataset_version"])
    assert lab.column("SELECT n_cases FROM results") == [3]
    assert lab.column("SELECT n_cases FROM history.results ORDER BY run_id") == [2, 3, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "dem"], 'Did you mean "demo"?'),
        (["run", "--candidate", "x"], 'no candidate "x"'),
        (["backfill", "demo", "--from", "yesterday"], "is not a day"),
        (["backfill", "demo", "--from", "2020-01-01"], "has no day"),
        (["dataset", "diff", "demo"], "has no dataset yet"),
    ],
)
def test_a_wrong_argument_is_explained(lab, arguments, message):
    assert message in lab.configure(numbered(1)).regua(*arguments, expect=2).text
