from regua.common import clock
from regua.ingest.cases import decisions
from regua.ingest.privacy.retention import expire_feedback
from regua.store.tables.datasets import LABELS
from tests.review.steps import complaint, queued, review, undo
from tests.support.lab import day, numbered


def test_old_raw_text_goes_but_for_what_people_chose_and_what_was_published(lab):
    old = {"time": day(20), "output": "a raw reply"}
    rows = [old | {"input": text, "expected": "a"} for text in ("published", "reviewed")]
    rows += [
        old | {"input": "never labelled"},
        {"input": "recent", "time": day(10), "expected": "a"},
    ]
    lab.write("chosen.jsonl", [{"input": "curated", "time": day(20), "expected": "a"}])
    sources = [{"file": "rows.jsonl"}, {"file": "chosen.jsonl", "curated": True}]
    first = lab.configure(rows, sources=sources, require=["expected"]).cases(day(15))
    decisions.label(lab.store, lab.suite, first["reviewed"]["case_id"], "b", None)

    lab.configure(retention="10 days").regua("run")
    kept = {"reviewed", "recent", "curated"}
    assert set(lab.column("SELECT input FROM latest_cases")) == kept
    assert set(lab.column("SELECT input FROM feedback_text", heldout=True)) == kept | {None}
    assert "published" in lab.column("SELECT input FROM cases")
    assert "never labelled" not in lab.stored_text()
    assert lab.column("SELECT count(*) FROM feedback") == [5]

    lab.regua("backfill", "demo", "--from", day(15), "--to", day(15))
    assert lab.column(f"SELECT n_dev FROM datasets WHERE day = '{day(15)}'") == [3]


def test_a_review_that_was_undone_spares_nothing(lab):
    rows = [complaint(text, time=day(20)) for text in ("stands", "a secret")]
    lab.configure(rows + numbered(1), require=["expected"]).build()
    items = queued(lab)
    review(lab, items["stands"][1], "pass")
    undo(lab, review(lab, items["a secret"][1], "pass"))
    lab.configure(retention="10 days")
    assert expire_feedback(lab.store, lab.suite) == 1
    assert "stands" in lab.column("SELECT input FROM feedback_text", heldout=True)
    assert "a secret" not in lab.stored_text()


def test_a_reviewed_row_is_spared_by_the_pull_that_gives_its_case_another_id(lab):
    rows = [{"id": 1, "input": "Where IS it", "expected": "a", "time": day(20)}, *numbered(1)]
    [case, _] = sorted(lab.configure(rows).cases().values(), key=lambda c: c["input"], reverse=True)
    with lab.store.transaction() as transaction:
        label = {"case_id": case["case_id"], "expected": "b", "decided_at": clock.now()}
        transaction.write(LABELS, lab.name, [label])
    lab.configure(dedupe="exact", retention="10 days").pull()
    assert expire_feedback(lab.store, lab.suite) == 0
