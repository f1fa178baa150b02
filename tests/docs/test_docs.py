import re
import runpy

from regua.decide.daily import refresh_comparisons
from regua.settings import Settings
from tests.support.docs import DOCS, blocks
from tests.support.lab import Lab, counts, day, sentence
from tests.support.needs import REPOSITORY


def test_the_page_of_views_is_current(capsys):
    runpy.run_path(str(DOCS / "views.py"))
    assert capsys.readouterr().out == (DOCS / "views.md").read_text()


def test_every_setting_is_in_the_manual():
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in DOCS.glob("*.md"))))
    kinds = [Settings]
    for kind in kinds:
        kinds += kind.__subclasses__()
    keys = {field.alias or name for kind in kinds for name, field in kind.model_fields.items()}
    assert keys - words == set()


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [REPOSITORY / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [h.replace(" ", "-") for h in headings], f"{page.name}: {anchor}"


def test_every_recipe_of_the_cookbook_finds_rows(lab):
    lab.adopt(REPOSITORY / "datasets" / "triage")
    for name in ("keywords", "fuzzy_keywords"):
        lab.evaluate(name)
    refresh_comparisons(lab.store, lab.suite, day())
    assert [query for query in blocks("sql.md", "sql") if not lab.sql(query)] == []


def test_the_three_new_kinds_work_together(lab, monkeypatch):
    kinds = {}
    for block in blocks("architecture.md", "python"):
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
