from regua.review.queue import SAMPLE_SIZE
from tests.review.steps import complaint, queued, review
from tests.support.lab import EQUALS, day, numbered, sentence


def test_complaints_come_first_and_frequent_cases_first_within_a_group(lab):
    rows = [
        *numbered(2),
        {"input": "bare"},
        *({"input": "tied", "expected": label} for label in "ab"),
        complaint("once", rating="escalated"),
        complaint("twice", id=1),
        {"input": "twice", "id": 2, "output": "later and fine", "rating": "up"},
    ]
    lab.configure(rows, checks=EQUALS | {"short": {"type": "regex", "value": "^.{2,3}$"}})
    lab.record(model="yn")
    queue = queued(lab)
    assert [(text, group, item.output) for text, (group, item) in queue.items()] == [
        ("twice", "complaint", "wrong"),
        ("once", "complaint", "wrong"),
        ("tied", "disputed", None),
        ("bare", "unlabelled", None),
        (sentence(1), "checks", "no"),
        (sentence(0), "sample", "yes"),
    ]


def test_the_sample_is_not_refilled_as_it_is_reviewed(lab):
    lab.configure(numbered(SAMPLE_SIZE + 10)).build()
    first, *rest = drawn = queued(lab)
    assert len(drawn) == SAMPLE_SIZE
    review(lab, drawn[first][1], "pass")
    assert list(queued(lab)) == rest


def test_a_skip_is_one_reviewers_and_lasts_a_week(lab, days_ago):
    lab.configure([complaint("hi")]).build()
    review(lab, queued(lab)["hi"][1], "skip")
    assert (list(queued(lab)), list(queued(lab, "bo"))) == ([], ["hi"])
    assert "wrong" not in lab.stored_text(heldout=False)
    days_ago(-8)
    assert list(queued(lab)) == ["hi"]


def test_a_new_complaint_brings_a_reviewed_case_back(lab, days_ago):
    days_ago(2)
    rows = [complaint("hi", time=day())]
    lab.configure(rows).build()
    review(lab, queued(lab)["hi"][1], "fail")
    assert not queued(lab)
    days_ago(0)
    lab.configure([*rows, complaint("hi", time=day(), output="worse")]).build()
    assert queued(lab)["hi"][1].output == "worse"


def test_a_complaint_past_the_limits_is_reviewed_and_then_spared(lab):
    lab.configure([*numbered(1, time=day()), complaint("old", time=day(20))], max_age=5)
    assert "old" not in lab.cases()
    review(lab, queued(lab)["old"][1], "fail")
    assert "old" in lab.cases()


def test_each_side_has_its_own_queue_and_the_held_out_one_has_no_answers(lab):
    lab.configure([*numbered(5, 50), *map(complaint, map(sentence, range(12)))], checks=EQUALS)
    lab.configure(heldout=0.5).build()
    sides = lab.sql("SELECT split, list(input) FROM awaiting_review GROUP BY ALL", heldout=True)
    dev = {text for text, (group, _) in queued(lab).items() if group != "sample"}
    held = queued(lab, heldout=True)
    assert {split: set(texts) for split, texts in sides} == {"dev": dev, "heldout": set(held)}
    assert {item.output for _, item in held.values()} == {None}


def test_without_the_held_out_folder_a_candidates_answer_is_reviewed(lab):
    lab.configure([complaint(sentence(0), expected="yes")]).record(model="n")
    (lab.warehouse / "heldout").rename(lab.root / "elsewhere")
    group, item = queued(lab)[sentence(0)]
    assert (group, item.answered_by, item.output) == ("complaint", "model", "no")
    review(lab, item, "fail")
    assert not queued(lab)
