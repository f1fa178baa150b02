import csv
import subprocess
import zipfile

import openpyxl
import pytest

from regua.store.tables.review import REVIEWS
from tests.review.steps import built_once, complaint
from tests.support.lab import EQUALS, numbered
from tests.support.needs import program

TEXTS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "bell\x07 " + "long " * 8000]


ROWS = [*numbered(1), *(complaint(text, output="=2+2") for text in TEXTS)]
built = built_once(lambda lab: lab.configure(ROWS, checks=EQUALS))


@pytest.fixture
def book(lab, built):
    lab.regua("review", "export", "demo", "-o", lab.root / "queue.xlsx")
    return lab.root / "queue.xlsx"


def fill(book, *rows):
    workbook = openpyxl.load_workbook(book)
    header = [cell.value for cell in workbook.active[1]]
    for number, row in enumerate(rows, start=2):
        for name, value in row.items():
            workbook.active.cell(number, header.index(name) + 1, value)
    workbook.save(book)
    return list(workbook.active.values)


def test_no_cell_is_a_formula_and_nothing_is_overwritten(lab, book):
    assert b"<f>" not in zipfile.ZipFile(book).read("xl/worksheets/sheet1.xml")
    cells = [cell for row in fill(book) for cell in row if cell]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell[0] in "=+@" or len(cell) > 32_767]
    assert "may hold verdicts" in lab.regua("review", "export", "demo", "-o", book, expect=2).text


def test_verdicts_come_back_once_even_from_a_resorted_csv(lab, book):
    header, *rows = fill(book, {"verdict": "Fail ", "expected": "007"}, {"verdict": True})
    imported = lab.regua("review", "import", "demo", book, "--json").json
    assert imported == {"recorded": 2, "repeated": 0, "blank": 3}
    assert sorted(case["expected"] for case in lab.cases().values()) == ["007", "=2+2", "yes"]
    with (saved := book.with_suffix(".csv")).open("w", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows([["Our review"], header, *rows[::-1]])
    assert lab.regua("review", "import", "demo", saved, "--json").json["repeated"] == 2


def test_each_wrong_row_is_named_and_nothing_is_imported(lab, book):
    wrong = [{"note": "hm"}, {"verdict": "fail"}, {"verdict": "pass", "item": "c_1"}]
    fill(book, {"verdict": "pass"}, *wrong)
    text = lab.regua("review", "import", "demo", book, expect=2).text
    for message in (":3: The verdict must be", ":4: This case has no label", ":5: Its item is not"):
        assert message in text
    assert not lab.store.select(REVIEWS)


def test_it_has_instructions_and_a_copied_guard_stays_out_of_the_label(lab, book):
    sheet = openpyxl.load_workbook(book)["Instructions"]
    assert any(cell.value.startswith("verdict: Write pass") for cell in sheet["A"])
    fill(book, {"verdict": "fail", "expected": "'=2+3"}, {"verdict": "fail", "expected": "'tis"})
    lab.regua("review", "import", "demo", book)
    assert sorted(lab.column("SELECT expected FROM labels")) == ["'tis", "=2+3"]


@pytest.mark.service
@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
def test_a_workbook_that_libreoffice_has_saved_is_read(lab, book, suffix):
    said = [{"verdict": "Fail", "expected": text} for text in ("'=2+3", "007", "café\nau lait")]
    fill(book, *said, {"verdict": "pass"})
    kind = "csv:Text - txt - csv (StarCalc):59,34,76" if suffix == "csv" else suffix
    profile = f"-env:UserInstallation={(lab.root / 'office').as_uri()}"
    saving = ["--headless", "--convert-to", kind, "--outdir", lab.root / "saved", book]
    subprocess.run([program("soffice"), profile, *saving], check=True, capture_output=True)
    saved = lab.root / "saved" / f"queue.{suffix}"
    assert lab.regua("review", "import", "demo", saved, "--json").json["recorded"] == 4
    labels = lab.column("SELECT expected FROM reviews WHERE verdict = 'fail' ORDER BY 1")
    assert labels == ["007", "=2+3", "café\nau lait"]
    assert lab.regua("review", "import", "demo", book, "--json").json["repeated"] == 4
