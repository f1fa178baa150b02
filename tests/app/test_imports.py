"""Great Expectations and Dagster take seconds to import, so a command loads only what it needs."""

import json
import subprocess
import sys

import pytest

from tests.support.git import git
from tests.support.lab import EQUALS, numbered

_SCRIPT = """
import json, sys
from regua.cli.app import run_command
codes = [run_command(command.split()) for command in sys.argv[1:]]
print(json.dumps([codes, sorted({"dagster", "great_expectations"} & set(sys.modules))]))
"""


def loaded_by(lab, *commands):
    ended = subprocess.run(
        [sys.executable, "-c", _SCRIPT, *commands], cwd=lab.root, capture_output=True, text=True
    )
    codes, loaded = json.loads(ended.stdout.splitlines()[-1])
    assert set(codes) <= {0, 3}, ended.stderr
    return loaded


@pytest.mark.service
def test_only_run_needs_dagster_and_only_new_data_needs_great_expectations(lab):
    candidates = {"old": {"echo": "yes"}, "new": {"echo": "{{ 'yes' }}"}}
    lab.configure(numbered(12), checks=EQUALS, candidates=candidates, heldout=0.3)
    lab.configure(baseline="old", gate={"margin": 0.5}).evaluate()
    git(lab, "init", "--initial-branch", "main")
    git(lab, "add", "datasets")
    git(lab, "commit", "-m", "Add the suite")
    without_orchestration = [
        "gate demo new --base main",
        "run --dry-run",
        "prove demo",
        "experiment add demo idea --candidate new --hypothesis better",
        "experiment measure demo idea",
    ]
    assert loaded_by(lab, *without_orchestration) == []
    assert loaded_by(lab, "run") == ["dagster"]
