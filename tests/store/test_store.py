import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from regua.common.errors import ReguaError
from regua.store.schema import SUITE, Column, Table
from regua.store.store import Store
from regua.store.tables.runs import SCORES

COUNTS = Table("counts", (SUITE, Column("n", "BIGINT")))


def put(store, n):
    with store.transaction() as transaction:
        transaction.supersede(store.select(COUNTS))
        return transaction.write(COUNTS, "s", [{"n": n}])


def test_writers_that_race_lose_no_update(tmp_path):
    put(Store(tmp_path), 0)

    def add_one(_):
        store = Store(tmp_path)

        def work(transaction):
            transaction.depends_on("s", COUNTS)
            files = store.select(COUNTS)
            transaction.supersede(files)
            transaction.write(COUNTS, "s", [{"n": next(files.rows())["n"] + 1}])

        store.update(work)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(40)))
    assert list(Store(tmp_path).select(COUNTS).rows(["n"])) == [{"n": 40}]


def test_a_failed_transaction_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), Store(tmp_path).transaction() as transaction:
        transaction.write(COUNTS, "s", [{"n": 1}])
        raise KeyError
    assert Store(tmp_path).is_empty
    assert not list(tmp_path.rglob("*.parquet"))


def test_old_files_read_as_null_in_a_column_added_later(tmp_path):
    store, wider = (
        Store(tmp_path / "a=1 [x]'"),
        Table("counts", (*COUNTS.columns, Column("m", "BIGINT"))),
    )
    put(store, 1)
    with store.transaction() as transaction:
        transaction.write(wider, "s", [{"n": 2, "m": 3}])
    assert [row["m"] for row in store.select(wider).rows()] == [None, 3]
    with store.sql(counts=store.select(wider)) as database:
        assert database.execute("FROM counts ORDER BY n").fetchall() == [
            ("s", 1, None),
            ("s", 2, 3),
        ]


def test_superseded_files_are_kept_for_a_while(tmp_path, days_ago):
    store = Store(tmp_path)
    old, new = put(store, 1), put(store, 2)
    store.compact("s")
    assert next(old.rows())["n"] == 1
    days_ago(-8)
    store.compact("s")
    assert list(tmp_path.rglob("*.parquet")) == [tmp_path / new.files[0].path]


def test_a_newer_format_or_a_lost_record_is_refused(tmp_path):
    put(Store(tmp_path), 1)
    put(Store(tmp_path), 2)
    first = min(tmp_path.glob("log/*.json"))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"format": 99}))
    with pytest.raises(ReguaError, match="Upgrade Regua"):
        Store(tmp_path)
    first.unlink()
    with pytest.raises(ReguaError, match="is missing"):
        Store(tmp_path)


def test_a_lost_file_is_named_in_one_line(tmp_path):
    store = Store(tmp_path)
    [file] = put(store, 1).files
    (tmp_path / file.path).unlink()
    with pytest.raises(OSError, match=f"^.*{file.path}.*$"), store.sql(c=store.select(COUNTS)):
        pass


@pytest.mark.parametrize(
    ("row", "keys", "error"),
    [
        ({"scroe": 1.0}, {}, KeyError),
        ({"score": 1.0}, {"runid": "r_1"}, KeyError),
        ({"score": 1.0}, {"run_id": 1}, TypeError),
    ],
)
def test_an_undeclared_column_or_key_raises_and_nothing_is_stored(tmp_path, row, keys, error):
    store = Store(tmp_path)
    with pytest.raises(error), store.transaction() as transaction:
        transaction.write(SCORES, "demo", [row], **keys)
    assert not store.select(SCORES)
    with pytest.raises(KeyError, match="runid"):
        store.select(SCORES, runid="r_1")
