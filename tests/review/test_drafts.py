import json

import pytest

from regua.analysis.contamination import paraphrase_drop
from regua.evaluation.results.finished import run_by_id
from regua.ingest.cases import decisions
from tests.support.judges import material
from tests.support.lab import EQUALS, number_of, numbered, sentence

MEMORIZED = "def answer(case): return 'yes' if int(case.input.split()[0]) < 1000 else 'no'"


def approve(lab):
    lab.build()
    for case_id in lab.column("SELECT case_id FROM awaiting_review WHERE reason = 'it is a draft'"):
        decisions.label(lab.store, lab.suite, case_id, "yes", None)


@pytest.mark.service
def test_drafts_come_from_dev_go_to_dev_and_wait_for_review(lab, server):
    rows = numbered(30, failure_mode="rude") + numbered(8, 30, failure_mode="mute")
    lab.configure(rows, sources=[{"file": "*json*"}], heldout=0.5, checks=EQUALS)
    before = lab.configure(candidates={"writer": server.model(params={"max_tokens": 1})}).cases()
    texts = iter(map(sentence, [100, 100, 101, 102, 103]))
    server.reply = lambda _: json.dumps({"input": next(texts), "expected": "yes"})
    command = ["dataset", "draft", "demo", "--model", "writer", "--json", "--count"]
    assert lab.regua(*command, 3).json["n_repeats"] == 1
    assert len(lab.regua(*command, 2).json["rows"]) >= 1
    sent = str([request.body for request in server.requests])
    assert not [text for text, case in before.items() if case["split"] != "dev" and text in sent]
    assert "max_tokens" not in sent

    assert lab.cases().keys() == before.keys()
    approve(lab)
    added = [case for text, case in lab.cases().items() if text not in before]
    assert {(c["origin"], c["split"], c["failure_mode"]) for c in added} == {
        ("synthetic", "dev", "mute")
    }


@pytest.mark.service
def test_a_paraphrase_joins_its_family_and_the_drop_is_reported(lab, server):
    lab.write("code.py", MEMORIZED)
    candidates = {"parrot": {"python": "code.py:answer", "version": "1"}, "writer": server.model()}
    lab.configure(numbered(15), candidates=candidates, checks=EQUALS).build()
    server.reply = lambda r: json.dumps(
        {"input": sentence(number_of(material(r)["message"]) + 1000)}
    )
    lab.regua("dataset", "paraphrase", "demo", "--model", "writer", "--count", 12)
    approve(lab.configure(heldout=0.99))
    cases = lab.cases()
    pairs = [
        (cases[sentence(number_of(t) - 1000)], c) for t, c in cases.items() if number_of(t) >= 1000
    ]
    assert [one["family_id"] == other["family_id"] for one, other in pairs] == [True] * 12

    result = lab.evaluate("parrot")
    drop = paraphrase_drop(lab.store, lab.suite, run_by_id(lab.store, result["run_id"]))
    assert (result["pass_rate"], drop.n, drop.diff) == (1, 12, -1)
    shown = lab.regua("run", "--candidate", "parrot").text
    assert "parrot on 12 paraphrases: −100.0 points" in shown
    assert "by heart" in shown


def test_a_draft_has_no_say_in_the_label_of_a_case_that_people_sent(lab):
    drafts = [{"input": text, "expected": "no", "failure_mode": "made up"} for text in "ab"]
    lab.write("drafts.ndjson", "".join(json.dumps(row) + "\n" for row in drafts))
    cases = lab.configure([{"input": "a", "expected": "yes"}, {"input": "b"}]).cases()
    assert [(cases[text]["expected"], cases[text]["failure_mode"]) for text in "ab"] == [
        ("yes", None),
        (None, None),
    ]
