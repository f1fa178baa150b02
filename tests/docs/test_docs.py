import re
import runpy

from regua.settings import Settings
from tests.support.needs import REPOSITORY

DOCS = REPOSITORY / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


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


def test_the_sql_examples_find_rows(lab):
    lab.adopt(REPOSITORY / "datasets" / "triage").evaluate("keywords")
    assert all(lab.sql(query) for query in blocks("sql.md", "sql"))
