import textwrap

import pytest


@pytest.fixture
def bring(lab, tmp_path):
    """Writes a config and its files, and imports it as the lab's suite."""
    lab.root.mkdir()

    def run(config, *flags, expect=0, **files):
        for name, text in (files | {"promptfooconfig_yaml": config}).items():
            (tmp_path / ".".join(name.rsplit("_", 1))).write_text(
                textwrap.dedent(text).lstrip("\n")
            )
        ended = lab.regua(
            "import", "promptfoo", tmp_path, "--name", "demo", "--json", *flags, expect=expect
        )
        return ended.err if expect else ended.json

    return run
