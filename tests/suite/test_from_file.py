import json
import re

import pytest
import yaml
from openpyxl import Workbook

from regua.suite.loader import parse_suite
from tests.support.lab import counts, day, sentence

N = 12


def csv(header, row, separator=","):
    return "\n".join(separator.join(map(str, r)) for r in [header, *map(row, range(N))]) + "\n"


def start(lab, name, content=None, expect=0):
    lab.root.mkdir(exist_ok=True)
    path = lab.root.parent / name
    if content is not None:
        path.write_text(content)
    said = lab.regua("init", "--from", path, expect=expect).text
    if expect:
        return said, None
    [lab.name] = (folder.parent.name for folder in lab.root.glob("datasets/*/suite.yaml"))
    return said, yaml.safe_load((lab.folder / "suite.yaml").read_text())["sources"][0]


def test_an_export_as_people_save_it_runs_as_it_is(lab):
    header = ["Ticket ID", "Created At (UTC)", "Customer Message", "Bot Reply", "Ground Truth"]
    header += ["Stars", "Channel: #1", "Queue copy", "Agent name", "Group"]

    def row(n):
        label, said = "ab"[n % 2], "" if n == 5 else "a"
        return [n, day(n), sentence(n), said, label, n % 5 + 1, n % 3, label, n % 3, "x"]

    said, source = start(lab, "Help desk (1).CSV", "Weekly export\n\n" + csv(header, row, ";"))
    assert source == {
        "file": "Help_desk_1.csv",
        "fields": dict(
            zip(["id", "time", "input", "output", "expected", "rating"], header, strict=False)
        )
        | {"group": None},
        "scale": {"min": 1, "max": 5},
        "metadata": ["Channel: #1"],
        "where": "output is not none",
    }
    assert "Not read: Queue copy, Agent name, Group." in said
    assert lab.suite.start == day(N - 1)
    result, built = lab.evaluate(), lab.build().counts()
    assert (built["n_dev"] + built["n_heldout"], result["unresolved"]) == (N - 1, 0)
    assert f"{built['n_dev']} dev cases" in said
    assert result["passed"] == len(lab.sql("FROM cases WHERE expected = 'a'"))

    text = (lab.folder / "suite.yaml").read_text()
    with_model = re.sub(r"^  #(?! To try) ?", "  ", text, flags=re.MULTILINE)
    assert parse_suite(with_model, lab.folder, "suite.yaml").candidate("new").model
    assert len(text.splitlines()) < 40
    assert "already exists" in start(lab, "Help desk (1).CSV", expect=2)[0]


def test_a_column_whose_values_do_not_fit_its_name_is_left_alone(lab):
    header = ["id", "time", "rating", "prompt", "question", "answer"]
    content = csv(header, lambda n: [n // 2, "01/02/2026", n, "Be kind", sentence(n), n])
    said, source = start(lab, "log.csv", content)
    unread = dict.fromkeys(["id", "time", "rating"])
    assert source["fields"] == {"input": "question", "expected": "answer"} | unread
    assert "day or month first" in said
    assert '"answer" is taken for the label' in said
    assert lab.evaluate()["unresolved"] == 0


def test_nested_json_with_no_labels(lab):
    rows = [{"request": {"prompt": sentence(n), "lang": "no" if n % 2 else "en"}} for n in range(N)]
    _, source = start(lab, "suite.jsonl", "\n".join(map(json.dumps, rows)))
    assert (source["fields"], source["metadata"]) == ({"input": "request.prompt"}, ["request.lang"])
    assert counts(lab.evaluate())[1:] == (0, 0, 0)


def test_a_workbook_with_unknown_names_and_alike_inputs(lab):
    book = Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Rows all")
    sheet.append(["Nr", "Anliegen"])
    for n in range(110):
        sheet.append([n, f"Please tell me where my order with this number is right now: {n}"])
    book.save(lab.root.parent / "book.xlsx")
    said, source = start(lab, "book.xlsx")
    assert (source["sheet"], source["fields"]) == ("Rows all", {"input": "Anliegen"})
    assert "too alike" in said
    assert lab.build().counts()["n_dev"] == 110


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("gone.csv", None, "no file"),
        ("empty.csv", "", "is empty"),
        ("header.csv", "input,expected\n", "no rows"),
        ("notes.docx", "text", "must end in"),
        ("numbers.csv", "x,y\n1,2\n3,4\n", "Its columns: x, y"),
        ("ragged.csv", "input,expected\na,b\nc,d,e\nf,g\n", "ragged.csv:3"),
    ],
)
def test_a_file_that_gives_no_suite_leaves_nothing(lab, name, content, problem):
    assert problem in start(lab, name, content, expect=2)[0]
    assert list(lab.root.iterdir()) == []


def test_a_verdict_is_no_label_and_a_credential_is_no_metadata(lab):
    header = ["prompt", "response", "label", "Authorization", "route"]
    content = csv(header, lambda n: [sentence(n), sentence(-n), n % 2, n % 3, f"sk-{n % 2:012}"])
    said, source = start(lab, "log.csv", content)
    assert source["fields"] == {"input": "prompt", "output": "response", "rating": "label"}
    assert "metadata" not in source
    assert "looks like a verdict" in said


def test_labels_on_bad_answers_alone_are_warned_of(lab):
    content = csv(["input", "output", "correction"], lambda n: [sentence(n), "a", "b" * (n % 2)])
    assert "far too low" in start(lab, "log.csv", content)[0]
