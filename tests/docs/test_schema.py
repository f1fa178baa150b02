import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from regua.files.document import Document
from regua.suite.project import ProjectFolder
from tests.support.docs import DOCS, blocks
from tests.support.needs import REPOSITORY

FILE = REPOSITORY / "datasets" / "suite.schema.json"
LEAST = {"start": "2026-09-01", "sources": {"file": "rows.jsonl"}}


def problems(settings):
    schema = Draft202012Validator(json.loads(FILE.read_text()))
    as_an_editor_reads_it = json.loads(json.dumps(settings, default=str))
    return [error.json_path for error in schema.iter_errors(as_an_editor_reads_it)]


def test_it_is_valid_and_a_new_project_points_at_it(lab):
    Draft202012Validator.check_schema(json.loads(FILE.read_text()))
    lab.name = "triage"
    lab.root.mkdir()
    lab.regua("init")
    named = (lab.folder / "suite.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert (lab.folder / named).read_text() == lab.regua("schema").out == FILE.read_text()


def test_it_takes_every_example_and_every_block_of_the_manual():
    texts = [file.read_text() for file in REPOSITORY.glob("datasets/*/suite.yaml")]
    texts += [block for page in DOCS.rglob("*.md") for block in blocks(page, "yaml")]
    documents = [Document(text, "block").data for text in texts]
    of_suites = [data for data in documents if isinstance(data, dict) and "jobs" not in data]
    assert len(of_suites) > 15
    assert [found for data in of_suites if (found := problems(LEAST | data))] == []


@pytest.mark.parametrize(
    ("text", "is_right"),
    [
        ("redact: true", True),
        ("redact: [email]", True),
        ("max_age: 90 days", True),
        ("require: expected", True),
        ("checks: {a: {type: equals, value: 7, fails_on: 8}}", True),
        ("checks: {a: {type: json, schema: shape.json}}", True),
        ("candidates: {a: {model: m, price: 0}}", True),
        ("cheks: {}", False),
        ("heldout: 20", False),
        ("checks: {a: {type: equal, value: x}}", False),
        ("checks: {a: {type: equals}}", False),
        ("candidates: {a: {model: m, http: u}}", False),
    ],
)
def test_it_agrees_with_the_loader(lab, text, is_right):
    settings = LEAST | yaml.safe_load(text)
    lab.write("shape.json", "{}")
    lab.configure(**settings)
    assert (not problems(settings)) == is_right
    assert (not ProjectFolder(lab.root).suites()[1]) == is_right
