"""Stores that earlier releases wrote. Never write one again to make these pass."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from regua.common import clock
from regua.store.catalog import open_views
from regua.store.records import FORMAT
from tests.support.tables import in_order, read_views

STORES = [Path(__file__).with_name(f"format-{number}.zip") for number in range(1, FORMAT + 1)]


@pytest.fixture(params=STORES, ids=lambda path: path.stem)
def then(request, lab, monkeypatch):
    """Unpacks the project, sets the clock back to its day, and gives its views as they were."""
    shutil.unpack_archive(request.param, lab.root)
    then, real = json.loads((lab.root / "then.json").read_text()), clock.now
    since = real() - datetime.fromisoformat(then["written_at"])
    monkeypatch.setattr(clock, "now", lambda: real() - since)
    return then["views"]


def test_every_view_gives_the_rows_that_it_gave(lab, then):
    lab.regua("verify")
    with open_views(lab.store, heldout=True) as database:
        views = read_views(database)
    for name, rows in then.items():
        columns = rows[0] if rows else []
        assert in_order({column: row[column] for column in columns} for row in views[name]) == rows


@pytest.mark.disable_socket
@pytest.mark.filterwarnings("ignore:A test tried to use socket")  # urllib3 probes for IPv6.
@pytest.mark.service
def test_a_run_finds_the_same_version_and_pays_for_no_answer_or_verdict_again(lab, then):
    spent = sum(row["calls"] for row in then["spend"])
    report = lab.regua("run", "--json").json
    last = max(then["datasets"], key=lambda row: row["day"])
    assert [row["dataset_version"] for row in report["datasets"]] == [last["dataset_version"]]
    passed = {
        row["candidate"]: row["passed"]
        for row in then["results"]
        if (row["day"], row["split"]) == (last["day"], "dev")
    }
    assert {row["candidate"]: row["passed"] for row in report["results"]} == passed
    assert lab.column("SELECT sum(calls) FROM spend", heldout=True) == [spent]
