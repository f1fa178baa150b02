"""Compaction and checkpoints change where rows are, and nothing else."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regua.ingest.privacy.person import Person
from regua.ingest.privacy.purge import purge
from regua.store import log, packs
from regua.store.catalog import open_views
from regua.store.schema import SUITE, Column, Table
from regua.store.store import Store
from regua.store.tables.runs import SCORES
from regua.store.verify import verify
from tests.support.lab import EQUALS, day, numbered
from tests.support.tables import read_views

COUNTS = Table("counts", (SUITE, Column("n", "BIGINT")), keys={"name": int})


@pytest.fixture(autouse=True)
def early(monkeypatch):
    monkeypatch.setattr(packs, "FILES_A_PACK", 3)
    monkeypatch.setattr(log, "RECORDS_A_CHECKPOINT", 4)


def put(store, name, numbers, heldout=False):
    with store.transaction() as transaction:
        transaction.supersede(store.select(COUNTS, name=name))
        transaction.write(COUNTS, "s", [{"n": n} for n in numbers], heldout=heldout, name=name)


def read(store, **keys):
    """Through Arrow and through SQL, which must agree."""
    files = store.select(COUNTS, **keys)
    numbers = [row["n"] for row in files.rows()]
    with store.sql(counts=files) as database:
        assert sorted(numbers) == sorted(
            n for (n,) in database.sql("SELECT n FROM counts").fetchall()
        )
    return numbers


WRITES = st.tuples(st.integers(0, 5), st.lists(st.integers(0, 99), max_size=3), st.booleans())


@settings(max_examples=15)
@given(st.lists(WRITES | st.sampled_from(["compact", "scrub"]), min_size=8, max_size=20))
def test_each_file_keeps_its_own_rows_whatever_is_packed_or_replaced(steps):
    with tempfile.TemporaryDirectory() as folder:
        store, wanted = Store(folder), {}
        for step in [*steps, "compact"]:
            if step == "compact":
                store.compact("s", [COUNTS])
            elif step == "scrub":
                store.scrub("s", COUNTS)
            else:
                put(store, *step)
                wanted[step[0]] = step[1:]
        opened = Store(folder)
        for name, (numbers, heldout) in wanted.items():
            assert read(opened, name=name, heldout=heldout) == numbers
        assert len(read(store)) == sum(len(numbers) for numbers, _ in wanted.values())
        for file in opened.select(COUNTS).files:
            assert file.blob.path.startswith("heldout/") == file.heldout
        assert verify(store.storage).damaged == []


def test_packing_beside_writers_loses_no_row_and_brings_none_back(tmp_path):
    def work(name):
        store = Store(tmp_path)
        for n in range(6):
            put(store, name, [10 * name + n])
            store.compact("s", [COUNTS])

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, range(5)))
    assert sorted(read(Store(tmp_path))) == [5, 15, 25, 35, 45]


def test_a_store_reads_the_same_without_its_checkpoint(tmp_path):
    store = Store(tmp_path)
    for n in range(9):
        put(store, n % 4, [n])
        store.compact("s", [COUNTS])
    [checkpoint] = tmp_path.glob("log/*.checkpoint.json")
    with_it = Store(tmp_path).select(COUNTS).files
    checkpoint.unlink()
    assert Store(tmp_path).select(COUNTS).files == with_it
    assert sorted(read(store)) == [5, 6, 7, 8]


@pytest.mark.service
def test_views_are_the_same_after_packing_and_a_purge_reaches_into_packs(lab):
    lab.write("code.py", "def echo(case): return case.input")
    hers = {"id": "z", "input": "I am Zebulon", "expected": "yes"}
    rows = [hers, *(row | {"id": n, "time": day(n % 4)} for n, row in enumerate(numbered(8)))]
    lab.configure(rows, candidates={"echo": {"python": "code.py:echo", "version": "1"}})
    lab.configure(checks=EQUALS)
    for ago in (3, 2, 1, 0):
        lab.evaluate(on=day(ago), fresh=True)

    def views():
        with open_views(lab.store, heldout=True) as database:
            return read_views(database)

    before = views()
    lab.store.compact(lab.name)
    assert len(lab.store.select(SCORES).blobs) == 1
    assert views() == before

    purge(lab.store, lab.suite, Person(feedback_ids=["z"]), "asked to", lab.notes)
    assert "Zebulon" not in lab.stored_text()
    assert views()["history.results"] == before["history.results"]
    assert verify(lab.store.storage).damaged == []
