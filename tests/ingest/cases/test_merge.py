from regua.ingest.cases import decisions
from tests.support.lab import EQUALS, day, numbered, sentence


def test_duplicates_merge_and_keep_the_earliest_spelling(lab):
    lab.configure(
        [
            {
                "id": "b",
                "input": "COBRANÇA  dupla",
                "time": day(1),
                "tier": "free",
                "rating": "down",
            },
            {"id": "a", "input": "Cobranc\u0327a dupla", "time": day(2), "tier": "gold"},
            {"id": "c", "input": "cobrança dupla", "context": "order 1"},
        ],
        sources=[{"file": "rows.jsonl", "metadata": ["tier"]}],
    )
    cases = lab.cases()
    merged = cases["Cobranc\u0327a dupla"]
    assert len(cases) == 2
    assert (merged["source_ids"], merged["rating"]) == (["a", "b"], "down")
    assert merged["metadata"] == '{"tier": "gold"}'
    assert len(lab.configure(dedupe="exact").cases()) == 3
    assert len(lab.configure(dedupe="input").cases()) == 1


def test_a_majority_labels_a_case_a_tie_waits_and_a_reviewer_wins(lab):
    votes = {"won": "aab", "tied": "ab", "split three ways": "aabc", "bare": [None]}
    lab.configure(
        [{"input": k, "expected": v} for k, vs in votes.items() for v in vs], checks=EQUALS
    )
    assert {text: case["expected"] for text, case in lab.cases().items()} == {"won": "a"}
    waiting = dict(lab.sql("SELECT input, case_id FROM awaiting_review"))
    assert set(waiting) == {"tied", "split three ways", "bare"}

    for case_id in (waiting["tied"], lab.cases()["won"]["case_id"]):
        decisions.label(lab.store, lab.suite, case_id, "c", None)
    for settings in ({}, {"dedupe": "exact"}):
        labels = {
            k: (c["expected"], c["selection"]) for k, c in lab.configure(**settings).cases().items()
        }
        assert labels == {"won": ("c", "chosen"), "tied": ("c", "chosen")}


def test_an_upvote_is_a_label_only_when_asked_for_and_is_marked(lab):
    rows = [{"input": "hi", "output": "hello", "rating": "up"}, *numbered(1)]
    assert "hi" not in lab.configure(rows, checks=EQUALS).cases()
    case = lab.configure(accept_upvoted=True).cases()["hi"]
    assert (case["expected"], case["label_source"]) == ("hello", "upvoted")


def test_limits_spare_what_people_chose(lab):
    lab.write("chosen.jsonl", numbered(3, 100))
    sources = [{"file": "rows.jsonl"}, {"file": "chosen.jsonl", "curated": True}]
    rows = numbered(20, time=day(20)) + numbered(20, 20, time=day(1))
    chosen = {sentence(n) for n in range(100, 103)}
    recent = lab.configure(rows, sources=sources, max_age=10).cases()
    assert set(recent) == chosen | {sentence(n) for n in range(20, 40)}
    assert set(lab.configure(max_cases=2).cases()) == chosen
    sample = set(lab.configure(max_cases=10).cases())
    assert len(sample) == 10
    assert chosen < sample < set(lab.configure(max_cases=15).cases())


def test_a_reviewers_label_is_json_only_where_the_sources_labels_are(lab):
    lab.configure([{"input": "a", "expected": {"n": 1}}, {"input": "b", "expected": "text"}])
    for case in lab.cases().values():
        decisions.label(lab.store, lab.suite, case["case_id"], '{"n": 2}', None)
    assert {k: c["expected_is_json"] for k, c in lab.cases().items()} == {"a": True, "b": False}


def test_a_case_is_the_earliest_row_that_has_its_label(lab):
    rows = [
        {
            "input": "no",
            "lang": lang,
            "context": f"{lang} {ago}",
            "expected": lang,
            "time": day(ago),
        }
        for lang, ago in (("pt", 3), ("en", 2), ("en", 1))
    ]
    sources = [{"file": "rows.jsonl", "metadata": ["lang"]}]
    case = lab.configure(rows, sources=sources, dedupe="input").cases()["no"]
    assert (case["expected"], case["context"], case["metadata"]) == ("en", "en 2", '{"lang": "en"}')
    for label in ("pt", "neither"):
        decisions.label(lab.store, lab.suite, case["case_id"], label, None)
        assert lab.cases()["no"]["context"] == "pt 3"
