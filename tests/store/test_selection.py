from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from regua.store import packs
from regua.store.schema import SUITE, Column, Table
from regua.store.store import Store

NUMBERS = Table("numbers", (SUITE, Column("n", "BIGINT")), keys={"file": int})
FILES = range(packs.FILES_A_PACK)


def numbers_of(file):
    """Every third file is empty, and so begins where the next does."""
    return [10 * file + n for n in range(file % 3)]


def test_any_choice_of_a_packs_files_reads_as_their_rows(tmp_path):
    store = Store(tmp_path)
    with store.transaction() as transaction:
        for file in FILES:
            transaction.write(NUMBERS, "demo", [{"n": n} for n in numbers_of(file)], file=file)
    store.compact("demo", [NUMBERS])
    assert len(store.select(NUMBERS).blobs) == 1

    @settings(deadline=None)
    @given(st.sets(st.sampled_from(FILES)), st.sets(st.sampled_from(FILES), max_size=2))
    def check(left_out, unseen):
        """`unseen` files are in the pack, and the selection knows nothing of them."""
        every = store.select(NUMBERS)
        known = replace(every, files=tuple(f for f in every.files if f.keys["file"] not in unseen))
        chosen = known.where(lambda file: file.keys["file"] not in left_out)
        wanted = [n for file in FILES if file not in left_out | unseen for n in numbers_of(file)]
        assert chosen.arrow()["n"].to_pylist() == wanted
        with store.sql(chosen=chosen) as database:
            assert [
                n for (n,) in database.sql("SELECT n FROM chosen ORDER BY n").fetchall()
            ] == wanted

    check()
