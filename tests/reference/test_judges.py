import csv
import json

import pytest

from tests.support.judges import judge, material, verdict
from tests.support.needs import reference


def key(question, answer):
    """The files leave quotes bare, and Python's own reader drops some of them."""
    return question, answer.replace('"', "")


def table(name):
    with (reference("nq301") / name).open(newline="", encoding="utf-8") as file:
        return {
            key(row["Question"], row["Model answer"]): row
            for row in csv.DictReader(file, delimiter="\t")
        }


@pytest.mark.service
def test_gpt_4s_replies_on_nq301_give_its_known_table(lab, server):
    people, replies = table("NQ301_human.tsv"), table("NQ301_gpt-4.tsv")

    def reply(request):
        shown = material(request, 1)
        row = replies.get(key(shown["input"], shown["answer"]))
        if row and row["Acceptable?"]:
            return verdict(row["Acceptable?"] == "Yes", row["gpt-4"])
        return row["gpt-4"] if row else "It was not recorded."

    server.reply = reply
    labels = {
        "file": str(reference("nq301") / "NQ301_human.tsv"),
        "fields": {"input": "Question", "output": "Model answer", "label": "Acceptable?"},
        "labellers": ["annotator1", "annotator2", "annotator3"],
    }
    lab.configure(calibration={"min_labels": 1000})  # So that no half is held back.
    lab.configure(dedupe="exact", checks={"j": judge(server, labels=labels)})
    found = lab.regua("calibrate", "demo", "j", "--json").json
    unrecorded = len(people.keys() - replies.keys())
    assert [found[cell] for cell in ("tp", "fn", "fp", "tn", "errors")] == [
        678,
        137,
        89,
        582,
        2 + unrecorded,
    ]
    assert (found["kappa"], found["labeller_kappa"]) == pytest.approx((0.69, 0.735), abs=5e-3)


@pytest.mark.parametrize(
    ("name", "known"), [("GPT-4", (95.5, 95)), ("ChatGPT", (81.5, 71)), ("Falcon", (74, 52))]
)
@pytest.mark.service
def test_recorded_replies_on_llmbar_give_the_published_accuracy_and_consistency(
    lab, server, name, known
):
    pairs = {
        pair["input"]: pair
        for pair in json.loads((reference("llmbar") / f"natural-{name}.json").read_text())
    }

    def reply(request):
        shown = material(request)
        pair = pairs[shown["input"]]
        said = pair["results"][0][f"swap = {shown['first'] != pair['output_1']}"]["completion"][0]
        return json.dumps({"winner": {"Output (a)": "first", "Output (b)": "second"}[said]})

    server.reply = reply
    for side, pick in (("right", lambda label: label), ("wrong", lambda label: 3 - label)):
        lab.write(
            f"{side}.jsonl",
            [{"input": k, "output": p[f"output_{pick(p['label'])}"]} for k, p in pairs.items()],
        )
    recorded = {side: {"recorded": f"{side}.jsonl"} for side in ("right", "wrong")}
    lab.configure(
        sources=[{"file": "right.jsonl"}], candidates=recorded | {"judge": server.model()}
    )
    for side in recorded:
        lab.evaluate(side)
    found = lab.regua("prefer", "demo", "right", "wrong", "--judge", "judge", "--json").json
    assert (found["a_vote_share"] * 100, found["consistency"] * 100) == pytest.approx(known)
    assert (found["n"], found["a_wins"] + found["b_wins"]) == (100, known[1])
