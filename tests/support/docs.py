import re

from tests.support.needs import REPOSITORY

DOCS = REPOSITORY / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
