import pytest

from regua.common.errors import InputError
from regua.ingest.feedback.rows import BAD_CHECKS
from tests.support.lab import day, numbered, sentence


def test_a_row_delivered_again_counts_once_and_an_edit_replaces_it(lab):
    row = {"id": 1, "input": "hi", "expected": "old", "time": day(1)}
    lab.write("a.jsonl", [row, row])
    assert lab.configure(sources=[{"file": "*.jsonl"}]).pull().counts() == {
        "read": 2,
        "kept": 1,
        "repeats": 1,
        "filtered": 0,
        "rejects": 0,
    }
    lab.write("b.jsonl", [row | {"expected": "new"}])
    assert lab.cases()["hi"]["expected"] == "new"
    lab.write("c.jsonl", [row])
    assert lab.cases()["hi"]["expected"] == "new"


def test_rereading_a_file_replaces_its_rows_and_a_rotated_file_keeps_them(lab):
    rotated = lab.write("a.jsonl", numbered(2))
    lab.write("b.jsonl", numbered(2, 2))
    lab.configure(sources=[{"file": "*.jsonl"}]).pull()
    rotated.unlink()
    lab.write("b.jsonl", numbered(1, 9))
    assert set(lab.cases()) == {sentence(n) for n in (0, 1, 9)}


def test_every_row_is_kept_repeated_filtered_or_rejected(lab):
    rows = numbered(150, rating="down") + numbered(49, 150, rating="up") + [{"rating": "down"}]
    source = {"file": "rows.jsonl", "where": "rating == 'down'", "sample": 0.5}
    pulled = lab.configure(rows, sources=[source]).pull()
    assert (pulled.read, pulled.rejects, pulled.kept + pulled.filtered) == (200, 1, 199)
    assert 55 < pulled.kept < 95
    assert lab.sql("SELECT location, reason FROM rejects") == [("rows.jsonl:200", "input is empty")]


def test_over_one_per_cent_of_rejects_stops_the_pull_and_keeps_what_was_there(lab):
    lab.configure(numbered(3)).pull()
    before = lab.stored_text()
    with pytest.raises(InputError, match=r"rows\.jsonl:51: rating is not one") as raised:
        lab.configure([*numbered(50), {"input": "hi", "rating": "private remark"}]).pull()
    assert "private" not in str(raised.value)
    assert lab.stored_text() == before


def test_a_missing_file_or_column_is_named(lab):
    with pytest.raises(InputError, match=r'No file matches "rows\.jsonl"'):
        lab.configure().pull()
    lab.write("march.csv", "id,text,label\n1,hi,a\n")
    lab.configure(sources=[{"file": "march.csv", "fields": {"input": "message"}}])
    with pytest.raises(InputError) as raised:
        lab.pull()
    assert str(raised.value) == (
        'march.csv has no column "message". Its columns: id, text, label. Set fields.input.'
    )


def test_a_key_renamed_in_a_later_file_stops_the_pull(lab):
    lab.write("a.jsonl", [{"input": "hi", "queue": "bug"}])
    lab.configure(sources=[{"file": "*.jsonl", "fields": {"expected": "queue"}}]).pull()
    lab.write("b.jsonl", [{"input": "ho", "team": "bug"}])
    with pytest.raises(InputError, match=r'b\.jsonl has no column "queue"'):
        lab.pull()


def test_columns_that_the_suite_does_not_name_are_not_stored(lab):
    lab.configure(numbered(1, email="ana@example.com")).build()
    assert "ana@example.com" not in lab.stored_text()


def test_an_export_that_failed_loses_nothing_and_an_ending_in_capitals_is_read(lab):
    lab.write("a.jsonl", numbered(2))
    lab.write("B.JSONL", numbered(1, 2))
    lab.configure(sources=[{"file": "*.jsonl"}]).pull()
    lab.write("a.jsonl", b"")
    assert len(lab.cases()) == 3
    assert "a.jsonl of *.jsonl is now empty" in lab.notes.said[0]


@pytest.mark.parametrize(
    "checks",
    [
        {"type": "regex", "value": "(secret"},
        {"type": "secret"},
        {"use": "secret"},
        {"secret": {"type": "equals"}},
        {"type": "equals", "value": "{{ secret }}"},
        {"type": "equals", "value": "a", "secret": 1},
    ],
)
def test_a_reject_quotes_nothing_of_a_rows_checks(lab, checks):
    source = {"file": "rows.jsonl", "curated": True, "max_rejects": 0.5}
    lab.configure([*numbered(2), {"input": "hi", "checks": checks}], sources=[source]).pull()
    assert lab.column("SELECT reason[:7] FROM rejects") == ["checks:"]
    assert "secret" not in lab.stored_text()


@pytest.mark.parametrize(("other", "month"), [("13/09/2026", 10), ("9/13/2026", 2)])
def test_a_files_other_dates_settle_day_and_month(lab, other, month):
    lab.configure([{"input": "a", "time": "02/10/2026"}, {"input": "b", "time": other}])
    assert lab.pull().read == 2
    assert set(lab.column("SELECT month(time) FROM feedback")) == {month, 9}


@pytest.mark.parametrize("others", [[], ["13/09/2026", "09/13/2026"]])
def test_dates_that_settle_nothing_stop_the_pull(lab, others):
    lab.configure([{"input": "a", "time": time} for time in ["02/10/2026", *others]])
    with pytest.raises(InputError, match=r"rows\.jsonl:1: 02/10/2026 could be day first"):
        lab.pull()


@pytest.mark.parametrize("totals", ["Total,,7", ",TOTAL:,7", "Total,2,7", "Grand total", ",,7"])
def test_a_row_of_totals_is_a_reject_that_stops_nothing(lab, totals):
    lab.write("a.csv", f"id,input,n\n1,total,3\n2,ho,4\n{totals}\n\n")
    pulled = lab.configure(sources=[{"file": "a.csv"}]).pull()
    assert ([row["input"] for row in pulled.texts.rows()], pulled.rejects) == (["total", "ho"], 1)


def test_a_source_names_its_own_ratings(lab):
    own = {"up": ["Solved it", 0], "down": "Yes"}
    said = {"solved-it": "up", "0.0": "up", "yes": "down", "👎": "down"}
    rows = [{"id": word, "input": "hi", "rating": word} for word in said]
    lab.configure(rows, sources=[{"file": "rows.jsonl", "ratings": own}]).pull()
    assert dict(lab.sql("SELECT feedback_id, rating FROM feedback")) == said
    with pytest.raises(InputError, match="is both up and down"):
        lab.configure(sources=[{"file": "rows.jsonl", "ratings": own | {"down": 0}}]).pull()


def test_a_prompt_that_would_send_a_conversation_as_json_is_warned_of(lab):
    prompts = {"quoted": "Help them.\n\n{{ input }}", "whole": "{{ input }}"}
    prompts["picked"] = "Help them. {{ input[-1].content }}"
    models = {name: {"model": "openai/m", "prompt": prompt} for name, prompt in prompts.items()}
    lab.configure(numbered(1), candidates=models).pull()
    assert lab.notes.said == []
    lab.configure([{"input": [{"role": "user", "content": "hi"}]}]).pull()
    [warning] = lab.notes.said
    assert "the prompt of quoted sends" in warning
    assert '- {role: user, content: "{{ input }}"}' in warning


def test_a_reject_in_which_an_earlier_reader_quoted_checks_is_rewritten(lab, monkeypatch):
    rotated = lab.write("a.jsonl", [*numbered(1, 5), {"input": "hi", "checks": {"type": "secret"}}])
    lab.configure(numbered(1), sources=[{"file": "*.jsonl", "curated": True, "max_rejects": 0.5}])
    with monkeypatch.context() as earlier:
        earlier.setattr("regua.ingest.feedback.parts._READER_REVISION", 1)
        earlier.setattr("regua.ingest.feedback.rows._why_checks_fail", "checks: {}".format)
        lab.pull()
    assert "secret" in lab.column("SELECT reason FROM rejects")[0]
    rotated.unlink()
    lab.pull()
    assert lab.sql("SELECT location, reason FROM rejects") == [("a.jsonl:2", BAD_CHECKS)]


def test_a_curated_file_that_is_gone_is_named_and_a_new_source_name_drops_its_rows(lab):
    source = {"file": "*.jsonl", "curated": True}
    lab.configure(numbered(3), sources=source).pull()
    (lab.folder / "rows.jsonl").unlink()
    lab.write("renamed.jsonl", numbered(2))
    assert len(lab.cases()) == 3
    assert "rows.jsonl is gone, and its 3 stored rows still count" in lab.notes.said[-1]
    assert len(lab.configure(sources=source | {"name": "mine"}).cases()) == 2


def test_rows_dated_in_the_future_are_counted(lab):
    lab.configure([{"input": str(ahead), "time": day(-ahead)} for ahead in (0, 1, 400)]).pull()
    assert "has 1 row dated in the future" in "".join(lab.notes.said)
