import csv
from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse

from regua.ingest.cases.near import words_of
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
