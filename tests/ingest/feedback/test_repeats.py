"""Which of the rows that share an id counts."""

import pytest

from regua.ingest.feedback.stored import open_feedback
from tests.support.lab import day, sentence


def labelled(*labels, **fields):
    return [{"id": 1, "input": "hi", "expected": label} | fields for label in labels]


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ([labelled("billing", "billing", "bug")], "billing"),
        ([labelled("bug", "billing", "billing", time=day(2))], "billing"),
        ([labelled("billing", None)], "billing"),
        ([labelled("billing", "bug")], "billing bug"),
        ([labelled("billing", "billing", time=day(2)) + labelled("bug", time=day(1))], "bug"),
        ([labelled("billing", by="ana"), labelled("billing", by="bo"), labelled("bug")], "billing"),
        ([labelled("billing"), labelled("billing"), labelled("bug")], "billing bug"),
    ],
)
def test_rows_that_came_together_vote_and_only_a_later_one_replaces(lab, files, kept):
    for number, rows in enumerate(files):
        lab.write(f"{number}.jsonl", [{"by": None} | row for row in rows])
    lab.configure(sources=[{"file": "*.jsonl", "metadata": "by"}]).pull()
    with open_feedback(lab.store, lab.suite) as database:
        assert database.sql("SELECT expected FROM feedback ORDER BY 1").fetchall() == [
            (label,) for label in kept.split()
        ]


def test_inputs_that_share_an_id_are_all_kept_unless_one_is_later(lab):
    pulled = lab.configure([{"id": 1, "input": sentence(n)} for n in range(3)]).pull(day(30))
    assert (pulled.kept, len(pulled.in_window)) == (3, 3)
    assert len(lab.cases()) == 3


def test_a_backfill_sees_rows_as_they_stood_then(lab):
    rows = [{"id": n, "input": sentence(n), "expected": "old", "time": day(5)} for n in range(20)]
    lab.configure(rows + [row | {"expected": "new", "time": day(1)} for row in rows[:15]])
    assert [case["expected"] for case in lab.cases(day(5)).values()] == ["old"] * 20
    assert [case["expected"] for case in lab.cases().values()].count("new") == 15
    with open_feedback(lab.store, lab.suite, "any day") as database:
        assert database.sql("SELECT count(*) FROM feedback").fetchall() == [(35,)]


def test_a_backfill_has_an_input_that_was_edited_later(lab):
    rows = [{"id": n, "input": sentence(n), "time": day(5)} for n in range(20)]
    lab.configure(
        rows + [row | {"input": sentence(row["id"] + 50), "time": day(1)} for row in rows[:15]]
    )
    assert set(lab.cases(day(5))) == {sentence(n) for n in range(20)}
    assert len(lab.cases()) == 20
