import csv
from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from regua.analysis.explain.features import read_features
from regua.analysis.explain.groups import open_failures
from regua.evaluation.results.finished import run_by_id
from regua.ingest.cases.near import words_of
from regua.stats.groups import find_groups
from tests.ingest.cases.trigrams import trigrams
from tests.support.needs import reference


def every_near_pair(texts):
    """By brute force, so it shares no shortcut with the code under test."""
    numbers = defaultdict(lambda: len(numbers))
    cells = [(row, numbers[g]) for row, text in enumerate(texts) for g in trigrams(words_of(text))]
    sets = sparse.csr_array((np.ones(len(cells), np.float32), tuple(zip(*cells, strict=True))))
    sizes, dense = sets.sum(axis=1), sets.toarray()
    for start in range(0, len(texts), 1000):
        shared = sets[start : start + 1000] @ dense[start:].T
        union = sizes[start : start + 1000, None] + sizes[None, start:] - shared
        for one, other in np.argwhere(5 * shared >= 4 * union):
            if one < other:
                yield texts[start + one], texts[start + other]


@pytest.mark.service
def test_it_runs_unedited(lab):
    report = lab.adopt("banking77").regua("run", "--json").json
    [dataset], [result] = report["datasets"], report["results"]
    assert report["feedback"][0]["kept"] == 13_083
    assert dataset["n_dev"] + dataset["n_heldout"] + dataset["n_awaiting_review"] == 13_071
    assert 0.18 < dataset["n_heldout"] / 13_071 < 0.22
    assert result["passed"] + result["failed"] == dataset["n_dev"]


@pytest.mark.service
def test_loading_train_and_then_test_moves_no_case_and_leaves_no_twin_across_the_split(lab):
    lab.adopt("banking77")
    later = (lab.folder / "test.csv").read_bytes()
    (lab.folder / "test.csv").unlink()
    before = {case["case_id"]: case["split"] for case in lab.cases().values()}
    lab.write("test.csv", later)
    cases = lab.cases()
    after = {case["case_id"]: case["split"] for case in cases.values()}
    assert len(after) == 13_071
    assert before.items() <= after.items()

    pairs = list(every_near_pair(list(cases)))
    assert len(pairs) == 1053
    assert not [p for p in pairs if {cases[text]["split"] for text in p} == {"dev", "heldout"}]
    on_one_side = [p for p in pairs if cases[p[0]]["split"] == cases[p[1]]["split"] != "withheld"]
    assert all(cases[a]["family_id"] == cases[b]["family_id"] for a, b in on_one_side)


def test_every_label_is_its_publishers(lab):
    with (reference("banking77") / "test.csv").open(newline="") as file:
        published = {row["text"]: row["category"] for row in csv.DictReader(file)}
    lab.adopt("banking77").configure(
        sources=[{"file": "test.csv", "fields": {"input": "text", "expected": "category"}}]
    )
    labels = {text: case["expected"] for text, case in lab.cases().items()}
    assert len(labels) > 3070
    assert labels.items() <= published.items()


@pytest.fixture
def weak(lab):
    """Naive Bayes on word counts, trained on the published train split, and run on test."""
    rows = {}
    for name in ("train", "test"):
        with (reference("banking77") / f"{name}.csv").open(newline="") as file:
            rows[name] = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*rows["train"], strict=True))
    texts = [text for text, _ in rows["test"]]
    answers = zip(texts, model.predict(texts).tolist(), strict=True)
    lab.adopt("banking77").write("bayes.jsonl", [{"input": t, "output": o} for t, o in answers])
    source = {"file": "test.csv", "fields": {"input": "text", "expected": "category"}}
    lab.configure(sources=[source], candidates={"bayes": {"recorded": "bayes.jsonl"}})
    return run_by_id(lab.store, lab.evaluate()["run_id"])


@pytest.mark.service
def test_a_weak_classifiers_worst_classes_are_named(lab, weak):
    found = lab.regua("explain", "banking77", "bayes", "--json").json
    [(worst, failed)] = lab.sql("""
        SELECT expected, count_if(status = 'fail') FROM trials JOIN cases USING (case_id)
        GROUP BY ALL ORDER BY 2 DESC LIMIT 1""")
    assert (f'the label is "{worst}"', failed) in [
        (group["description"], group["failed"]) for group in found["groups"][:3]
    ]
    assert all(group["ci_low"] > group["rest_rate"] for group in found["groups"])


@pytest.mark.service
def test_on_real_queries_noise_is_not_explained_and_a_planted_cause_comes_first(lab, weak):
    with open_failures(lab.store, weak) as database:
        database.execute("DELETE FROM known WHERE place >= 2000")
        family = database.sql("SELECT family FROM known ORDER BY place").fetchnumpy()["family"]
        features = read_features(database)
    chance, sizes = np.random.default_rng(0), np.bincount(features.feature)

    def groups(failed):
        return find_groups(failed, family, features.case, features.feature, features.ladders, 10)

    alarms = sum(bool(groups(chance.random(2000) < 0.1).features) for _ in range(1000))
    causes = [n for n in range(len(features.names)) if 25 <= sizes[n] <= 35]
    firsts = 0
    for cause in causes:
        planted = np.isin(np.arange(2000), features.case[features.feature == cause])
        firsts += groups(planted | (chance.random(2000) < 0.1)).features[:1] == [cause]
    print(f"{len(sizes)} features, {alarms} alarms in 1,000, {firsts} of {len(causes)} first")
    assert alarms <= 50
    assert firsts >= 0.9 * len(causes) > 20
