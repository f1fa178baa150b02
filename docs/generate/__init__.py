"""The files that are generated from the code. `make docs` writes them."""

from pathlib import Path

from docs.generate import keys, schema, views

_ROOT = Path(__file__).parents[2]
FILES = {
    _ROOT / "datasets" / "suite.schema.json": schema.text,
    _ROOT / "docs" / "reference" / "suite.md": keys.text,
    _ROOT / "docs" / "reference" / "views.md": views.text,
}
