import subprocess

import pytest

from regua.common.errors import ReguaError
from tests.support.lab import day
from tests.support.needs import wait_until

CODE = """
import pathlib, time, uuid
HERE = pathlib.Path(__file__).parent

def rows(start, end):
    assert (end - start).days == 1 and start.utcoffset().seconds == 0
    yield {"id": uuid.UUID(int=start.day), "time": start, "input": f"on {start:%F}"}
    if (HERE / "hang").exists() and end.timestamp() > time.time():
        (HERE / "hanging").touch()
        time.sleep(120)

def frame(start, end):
    import pandas
    return pandas.DataFrame({"input": ["a", "b"], "time": [start, None], "expected": [None, "x"]})

def broken(start, end):
    yield {"input": "fine"}
    raise ConnectionError("the warehouse is down")
"""


@pytest.fixture
def feed(lab):
    lab.write("feed.py", CODE)
    return lambda name: lab.configure(start=str(day(2)), sources=[{"python": f"feed.py:{name}"}])


def test_the_function_is_asked_for_each_day_and_repeating_it_changes_nothing(feed):
    lab = feed("rows")
    assert set(lab.cases(day(1))) == {f"on {day(2)}", f"on {day(1)}"}
    assert [lab.pull().counts()["read"] for _ in range(2)] == [3, 3]


def test_it_may_return_a_data_frame(feed):
    assert {k: c["expected"] for k, c in feed("frame").cases().items()} == {"a": None, "b": "x"}


def test_its_error_stops_the_pull(feed, lab):
    with pytest.raises(ReguaError, match="ConnectionError: the warehouse is down"):
        feed("broken").pull()
    assert lab.store.is_empty


@pytest.mark.service
def test_a_pull_killed_halfway_leaves_the_store_as_it_was(feed):
    lab = feed("rows")
    lab.pull(day(2), day(2))
    before = lab.sql("FROM feedback_text", heldout=True)
    hang = lab.write("hang", "")
    with lab.start("run", stderr=subprocess.DEVNULL) as process:
        try:
            wait_until((lab.folder / "hanging").exists)
        finally:
            process.kill()
    assert lab.sql("FROM feedback_text", heldout=True) == before
    hang.unlink()
    assert lab.pull().kept == 3
