import gzip
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regua.common.errors import InputError
from regua.files.rows import MAX_CELL_CHARS, MAX_NESTING

ROWS = [("cobrança, dupla", "007"), ("olá; tudo bem?", "N/A"), ('say "no"\nplease', "1.10")]
RECORDS = [{"input": text, "expected": label} for text, label in ROWS]
CLEAN = 'input,expected\n"cobrança, dupla",007\nolá; tudo bem?,N/A\n"say ""no""\nplease",1.10\n'
SEMICOLONS = (
    'Input;EXPECTED\ncobrança, dupla;007\n"olá; tudo bem?";N/A\n"say ""no""\nplease";1.10\n'
)


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Cases")
    for row in [
        ["Edge cases, March"],
        [],
        [None, " Input", "Expected"],
        *([None, *r] for r in ROWS),
    ]:
        sheet.append(row)
    book.save(path)


SAVED_AS = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "title.csv": f'Edge cases, "March\n\n{SEMICOLONS};\n\n'.encode(),
    "hint.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "unicode.txt": SEMICOLONS.replace(";", "\t").replace("\t t", "; t").encode("utf-16"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "lines.jsonl": RECORDS,
    "list.jsonl": json.dumps(RECORDS, indent=2).encode(),
    "list.json": json.dumps(RECORDS, indent=2).encode(),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}).encode(),
    "table.parquet": lambda path: pq.write_table(pa.Table.from_pylist(RECORDS), path),
    "book.xlsx": workbook,
}


def read(lab, name, content):
    content(lab.write(name, b"")) if callable(content) else lab.write(name, content)
    return lab.configure(sources=[{"file": name, "max_rejects": 1}])


@pytest.mark.service
def test_every_way_of_saving_gives_the_clean_files_version(lab):
    clean = read(lab, "clean.csv", CLEAN.encode()).build()
    assert {(case["input"], case["expected"]) for case in clean.cases.to_pylist()} == set(ROWS)
    versions = {name: read(lab, name, saved).build().version for name, saved in SAVED_AS.items()}
    assert versions == dict.fromkeys(SAVED_AS, clean.version)


def test_a_file_of_one_column_keeps_its_separators(lab):
    cases = read(lab, "one.csv", "input\nreset my password\nhello;goodbye\n").cases()
    assert set(cases) == {"reset my password", "hello;goodbye"}


def test_labels_stay_text(lab):
    labels = ["007", "N/A", "None", "yes", "1.10"]
    cases = read(lab, "a.csv", "input,expected\n" + "".join(f"q{x},{x}\n" for x in labels)).cases()
    assert [cases[f"q{label}"]["expected"] for label in labels] == labels
    assert (
        read(lab, "a.jsonl", '{"input": "q", "expected": 1.10}').cases()["q"]["expected"] == "1.10"
    )


@pytest.mark.parametrize(
    ("name", "content", "reject"),
    [
        (
            "a.csv",
            "input,expected\nhi, there,hello\na,b",
            "a.csv:2 3 fields against 2 in the header",
        ),
        ("a.jsonl", '{"input": "hi"}\n{"input": "cut sh', "a.jsonl:2 not JSON"),
        (
            "a.jsonl",
            [{"input": "x" * (MAX_CELL_CHARS + 1)}, {"input": "a"}],
            "a.jsonl:1 input is over",
        ),
        (
            "a.csv",
            f"input,context\nhi,{'[' * 65}{']' * 65}\na,b",
            f"context is nested over {MAX_NESTING}",
        ),
        ("a.jsonl", '{"input": "hi"}\n' + "[" * 100_000, "a.jsonl:2 JSON is nested over"),
    ],
    ids=["ragged", "torn", "long", "deep", "very deep"],
)
def test_a_bad_row_is_rejected_with_its_place(lab, name, content, reject):
    read(lab, name, content).pull()
    [found] = lab.column("SELECT location || ' ' || reason FROM rejects")
    assert reject in found


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'input,expected\n"open,a\nnext,b\n', "a.csv:2: a quote opens here"),
        ("a.csv", "input,input\na,b\n", "two columns named"),
        ("a.csv", "", "is empty"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.json", '[{"input": "hi"},', "this is not JSON"),
        ("a.xlsx", b"not a workbook", "cannot be read as a workbook"),
        ("a.parquet", b"not parquet", "cannot be read as Parquet"),
        ("a.pdf", b"%PDF", "must end in"),
    ],
)
def test_a_file_that_cannot_be_trusted_stops_the_pull(lab, name, content, message):
    with pytest.raises(InputError, match=message):
        read(lab, name, content).pull()


def test_a_tab_separated_file_may_leave_its_quotes_bare(lab):
    cases = read(lab, "a.tsv", 'input\texpected\nwhich song?\t"Yesterday" by the Beatles\n').cases()
    assert cases["which song?"]["expected"] == '"Yesterday" by the Beatles'
