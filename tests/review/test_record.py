from concurrent.futures import ThreadPoolExecutor

import pytest

from regua.common.errors import InputError
from regua.ingest.privacy.person import Person
from regua.ingest.privacy.purge import purge
from regua.kinds.checks.base import Trial
from regua.review import record
from regua.review.opinions import read_opinions
from regua.review.verdicts import HumanVerdict, human_verdicts
from regua.store.store import Store
from regua.store.tables.datasets import LABELS, RETIREMENTS
from regua.store.tables.review import REVIEWS
from tests.review.steps import built_once, complaint, queued, review, stored, undo
from tests.support.lab import EQUALS, numbered, sentence

built = built_once(lambda lab: lab.configure([*numbered(1), complaint("hi")], checks=EQUALS))


@pytest.fixture
def item(lab, built):
    return queued(lab)["hi"][1]


def test_a_reviewed_case_enters_the_next_version_and_undo_takes_it_out(lab, item):
    given = review(lab, item, "fail", expected="hello", failure_mode="rude")
    case = lab.cases()["hi"]
    assert (case["expected"], case["failure_mode"]) == ("hello", "rude")
    with pytest.raises(InputError, match="not yours"):
        undo(lab, given, "bo")
    undo(lab, given)
    assert "hi" not in lab.cases()
    assert "hi" in queued(lab)
    assert lab.sql("SELECT 1 FROM labels UNION ALL SELECT 1 FROM reviews") == []
    assert lab.store.select(REVIEWS).n_rows == 2


def test_a_pass_makes_the_answer_the_label_and_a_fail_needs_one(lab, item):
    with pytest.raises(InputError, match="Write what was expected"):
        review(lab, item, "fail")
    with pytest.raises(InputError, match="note has 2,001 characters"):
        review(lab, item, "pass", note="x" * 2001)
    review(lab, item, "pass")
    assert lab.cases()["hi"]["expected"] == "wrong"


def test_a_draft_is_kept_or_dropped(lab):
    lab.write("drafts.jsonl", numbered(2, 1))
    sources = [{"file": "rows.jsonl"}, {"file": "drafts.jsonl", "drafts": True}]
    lab.configure(numbered(1), sources=sources).build()
    drafts = queued(lab)
    review(lab, drafts[sentence(1)][1], "pass")
    with pytest.raises(InputError, match="would drop it and its label"):
        review(lab, drafts[sentence(2)][1], "fail", expected="no")
    dropped = review(lab, drafts[sentence(2)][1], "fail", note="nonsense")
    assert set(lab.cases()) == {sentence(0), sentence(1)}
    assert stored(lab, RETIREMENTS, "reason") == ["nonsense"]
    assert human_verdicts(lab.store, lab.suite) == []
    undo(lab, dropped)
    lab.build()
    assert queued(lab)[sentence(2)][0] == "unlabelled"


def test_a_disagreement_comes_back_until_a_majority_settles_it(lab, item):
    review(lab, item, "fail", expected="hello")
    review(lab, item, "pass", "bo")
    disputes = read_opinions(lab.store, lab.suite).disputes
    assert {tuple(one["opinion"] for one in d["opinions"]) for d in disputes} == {
        ("fail", "pass"),
        ("hello", "wrong"),
    }
    assert queued(lab, "cy")["hi"][0] == queued(lab)["hi"][0] == "disputed"
    review(lab, item, "fail", expected="hello")
    assert "hi" not in queued(lab) | queued(lab, "bo")
    review(lab, item, "fail", "cy", expected="hello")
    assert read_opinions(lab.store, lab.suite).disputes == []


def test_reviewers_at_once_lose_nothing_while_files_are_merged(lab, item, monkeypatch):
    monkeypatch.setattr(record, "_MOST_FILES", 3)

    def give(name):
        review(lab, item, "fail", name, Store(lab.warehouse), expected="hello")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(give, "abcdef"))
    for table in (REVIEWS, LABELS):
        assert sorted(stored(lab, table, "decided_by")) == list("abcdef")
    assert len(lab.store.select(REVIEWS).files) <= 3


def test_a_failure_mode_is_counted_under_its_first_spelling(lab, item):
    review(lab, queued(lab)[sentence(0)][1], "pass", failure_mode="too_curt")
    review(lab, item, "pass", failure_mode=" Too curt")
    assert read_opinions(lab.store, lab.suite).modes == {"too_curt": 2}


def test_a_verdict_keeps_the_answer_that_was_judged(lab):
    row = complaint("hi", id=1, context={"order": 7}, expected={"queue": "bug"})
    lab.configure([row]).build()
    item = queued(lab)["hi"][1]
    review(lab, item, "pass")
    review(lab, item, "fail", failure_mode="rude")
    undo(lab, review(lab, item, "pass"))
    lab.configure([row | {"output": "edited"}]).build()
    trial = Trial("hi", {"order": 7}, {}, {"queue": "bug"}, "wrong")
    assert human_verdicts(lab.store, lab.suite) == [
        HumanVerdict(item.case_id, trial, False, "rude", "ana", was_picked_as_failing=False)
    ]


def test_reviews_are_redacted_and_a_purge_reaches_a_shared_cases(lab):
    rows = [complaint("hi", id="hers", output="Dear Marguerite"), {"input": "hi", "id": "his"}]
    lab.configure(rows, redact=["email"]).build()
    review(lab, queued(lab)["hi"][1], "fail", expected="hello", note="ask m@example.com")
    assert "m@example.com" not in lab.stored_text()
    purge(lab.store, lab.suite, Person(feedback_ids=["hers"]), "asked to", lab.notes)
    assert "Marguerite" not in lab.stored_text()
    assert human_verdicts(lab.store, lab.suite) == []
    assert lab.cases()["hi"]["expected"] == "hello"
