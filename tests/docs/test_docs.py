import json
import re

import pytest

from docs.generate import FILES, keys
from tests.support.docs import DOCS, blocks
from tests.support.lab import Lab, counts, sentence
from tests.support.needs import REPOSITORY


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_what_is_generated_is_current(path):
    assert path.read_text() == FILES[path](), "run: make docs"


def test_every_block_of_a_suite_has_a_section_in_the_reference():
    schema = json.loads((REPOSITORY / "datasets" / "suite.schema.json").read_text())
    assert schema["$defs"].keys() <= {block.__name__ for block in keys.TITLES}


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", (REPOSITORY / "README.md").read_text())
    assert set(DOCS.rglob("*.md")) <= {REPOSITORY / path for path in linked}


def test_every_file_that_the_architecture_names_is_there():
    text = (DOCS / "architecture.md").read_text()
    for path, name in re.findall(r"`(\w+/[\w/]*\.py):?(\w*)`", text):
        assert name in (REPOSITORY / "src" / "regua" / path).read_text(), path


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [REPOSITORY / "README.md", *DOCS.rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", h.replace(" ", "-")) for h in headings], (
                    f"{page.name}: {anchor}"
                )


@pytest.mark.service
def test_every_recipe_of_the_cookbook_finds_rows(lab):
    lab.adopt(REPOSITORY / "datasets" / "triage")
    lab.regua("run", "--candidate", "keywords", "--candidate", "fuzzy_keywords")
    assert [query for query in blocks("guides/sql.md", "sql") if not lab.sql(query)] == []


def test_the_three_new_kinds_work_together(lab, monkeypatch):
    kinds = {}
    for block in blocks("extending.md", "python"):
        exec(block, kinds)
    for number in range(3):
        lab.write(f"notes/{number}.txt", sentence(number))
    suite = lab.configure([]).suite.changed(
        sources=[kinds["NotesSource"](notes="notes")],
        candidates={n: kinds["ConstantCandidate"](constant=n) for n in ("one", "one\ntwo")},
        checks={"short": kinds["Lines"](type="lines", max=1)},
    )
    monkeypatch.setattr(Lab, "suite", suite)
    assert [counts(lab.evaluate(name)) for name in suite.candidates] == [(3, 0, 0, 0), (0, 3, 0, 0)]
