"""Writes chats.zip: a reviewed project whose chats were stored just as they came.

It has to run on the code of commit d4d27c1, so copy it into a checkout of that:

python -m tests.cases.write_chats
"""

import json
import shutil
import tempfile
from pathlib import Path

from regua.cases import decisions
from regua.review import record
from regua.review.items import ANY_LOGGED, Pick, load_items
from regua.review.workbook import import_reviews
from tests.review.steps import review, signed
from tests.support.lab import EQUALS, Lab, sentence


def chat(text, layout):
    reply = {"role": "assistant", "content": "yes"}
    return [
        [{"role": "user", "content": text}, reply],
        [{"role": "system", "content": "Help.", "id": "m1"}, {"role": "user", "content": text}],
        [{"role": "user", "parts": [{"text": text}]}],
        json.dumps([{"from": "human", "value": text}]),
    ][layout]


def row(n, **columns):
    """Rows 0 to 3 have an id of their own, rows 4 to 7 have none, and so on."""
    own = {"id": n} if n // 4 % 2 == 0 else {}
    return {"input": chat(sentence(n), n % 4), "n": n} | own | columns


def fill(lab):
    lab.write("dev.jsonl", [row(n, output="wrong", expected="yes") for n in range(16)])
    lab.write("heldout.jsonl", [row(n) for n in range(16, 32)])
    twins = [{"input": chat(sentence(40), k), "n": 40 + k, "expected": "yes"} for k in (0, 1)]
    twins[1]["input"] = [{"role": "user", "content": sentence(40)}, {"role": "ai", "content": "no"}]
    turns = [{"session": "s", "input": chat(sentence(n), 1), "output": "yes"} for n in (50, 51)]
    lab.write("sessions.jsonl", [turn | {"n": 50, "expected": "yes"} for turn in turns])
    sources = [
        {"file": "rows.jsonl"},
        {"file": "sessions.jsonl", "unit": "session"},
        *({"file": f"{split}.jsonl", "split": split} for split in ("dev", "heldout")),
    ]
    lab.configure(twins, sources=[one | {"metadata": ["n"]} for one in sources], checks=EQUALS)
    dataset, store, suite = lab.build(), lab.store, lab.suite
    cases = dataset.cases.to_pylist() + dataset.awaiting_review.to_pylist()
    ids = {int(json.loads(case["metadata"])["n"]): case["case_id"] for case in cases}

    def item(n, heldout=False):
        [found] = load_items(store, suite, [Pick(ids[n], ANY_LOGGED)], heldout=heldout).values()
        return found

    for n in range(8):
        review(lab, item(n), "fail", expected=f"label {n}", failure_mode="curt")
    with signed("ana"):
        decisions.retire(store, suite, [ids[n] for n in range(8, 12)], "obsolete")
        decisions.label(store, suite, ids[40], "label 40", None)
        decisions.label(store, suite, ids[41], None, "merged")
        decisions.label(store, suite, ids[50], "label 50", None)
        for n in range(16, 32):
            said = record.Said("pass", f"label {n}") if n < 24 else record.Said("fail")
            given = record.review_of(suite, item(n, heldout=True), said, "form", [])
            record.record(store, suite, [given], heldout=True)
        header = "item,verdict,expected,failure_mode,note\n"
        cell = f"{ids[12]}/{item(12).answer_ref}/export"
        import_reviews(store, suite, lab.write("queue.csv", f"{header}{cell},fail,typo,,\n"))
    lab.build()


def main():
    with tempfile.TemporaryDirectory() as folder:
        fill(lab := Lab(Path(folder).resolve()))
        for path in lab.root.rglob("*.lock"):
            path.unlink()
        shutil.make_archive(Path(__file__).with_name("chats"), "zip", lab.root)


if __name__ == "__main__":
    main()
