"""A case whose id changes keeps its split and its reviews."""

import json
import shutil
from datetime import date
from pathlib import Path

import yaml

from regua.ingest.cases.settled import read_settled
from regua.ingest.cases.splits import ledger
from regua.review.verdicts import human_verdicts
from regua.review.workbook import import_reviews
from tests.review.steps import complaint, queued, review, signed, undo
from tests.support.lab import EQUALS, day, numbered, sentence


def by_number(dataset):
    assert not dataset.awaiting_review
    return {int(json.loads(c["metadata"])["n"]): c for c in dataset.cases.to_pylist()}


def test_chats_that_an_earlier_release_stored_are_read_again_and_lose_nothing(lab, days_ago):
    shutil.unpack_archive(Path(__file__).with_name("chats.zip"), lab.root)
    lab.settings = yaml.safe_load((lab.folder / "suite.yaml").read_text())
    days_ago((day(31) - date.fromisoformat(lab.settings["start"])).days)  # The day after.
    old_ids = {row["case_id"] for row in ledger(lab.store, "demo").rows()}
    # With the pins gone, only its old id can keep a case in its split. And one row is edited.
    lab.configure(sources=[one | {"split": None} for one in lab.settings["sources"]], heldout=0.5)
    rows = (lab.folder / "dev.jsonl").read_text()
    lab.write("dev.jsonl", rows.replace(sentence(1), sentence(99)))

    cases = by_number(lab.build())
    assert not old_ids & {case["case_id"] for case in cases.values()}
    twin = min(cases.keys() & {40, 41})
    assert {n: (case["split"], case["expected"]) for n, case in cases.items()} == {
        **{n: ("dev", f"label {n}") for n in (0, *range(2, 8), 50)},
        **dict.fromkeys((1, 13, 14, 15), ("dev", "yes")),
        **{n: ("heldout", f"label {n}") for n in range(16, 24)},
        12: ("dev", "typo"),
        twin: ("dev", "label 40"),
    }
    assert cases[twin]["failure_mode"] == "merged"
    judged = {cases[n]["case_id"] for n in (0, *range(2, 8), 12)}
    assert judged < {verdict.case_id for verdict in human_verdicts(lab.store, lab.suite)}
    assert (
        set(lab.column("SELECT case_id FROM reviews JOIN latest_cases USING (case_id)")) == judged
    )
    assert not judged & {item.case_id for _, item in queued(lab).values()}

    with signed("ana"):
        book = lab.folder / "queue.csv"
        assert import_reviews(lab.store, lab.suite, book).repeated == 1
        import_reviews(lab.store, lab.suite, lab.write(book, book.read_text().replace("typo", "")))
    later = by_number(lab.configure(dedupe="exact").build())
    assert {n: case["expected"] for n, case in later.items()} == {
        n: case["expected"] for n, case in cases.items()
    } | {12: "yes"}


def test_a_review_follows_a_change_of_dedupe_into_the_queue_and_can_be_undone(lab):
    lab.configure([complaint("Hi"), *numbered(1)], checks=EQUALS).build()
    given = review(lab, queued(lab)["Hi"][1], "fail", expected="hello")
    assert lab.configure(dedupe="exact").cases()["Hi"]["expected"] == "hello"
    assert "Hi" not in queued(lab)
    undo(lab, given)
    assert not read_settled(lab.store, "demo")
