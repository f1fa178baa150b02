import random
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regua.ingest.cases import near, shingles, splits
from regua.ingest.cases.near import components, near_pairs, words_of
from regua.ingest.cases.shingles import trigram_sets
from tests.ingest.cases.trigrams import trigrams
from tests.support.lab import sentence

WORDS = ["refund", "my", "order", "please", "card", "was", "charged", "twice", "não", "a", "𠀀漢"]
texts = st.lists(
    st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), min_size=1, max_size=25
)


@given(texts, st.sampled_from([0.5, 0.8, 1.0]))
def test_families_are_those_that_comparing_every_pair_gives(texts, threshold):
    sets = [trigrams(text) for text in texts]
    pairs = [
        (i, j)
        for i, j in combinations(range(len(texts)), 2)
        if sets[i] and len(sets[i] & sets[j]) >= threshold * len(sets[i] | sets[j]) - 1e-9
    ]
    wanted = components(len(texts), *np.array(pairs, np.intp).reshape(-1, 2).T)
    assert components(len(texts), *near_pairs(texts, threshold)[:2]).tolist() == wanted.tolist()


def test_only_the_words_count():
    assert words_of("  Não,  CHEGOU!! 🙏") == "não chegou"
    assert words_of("किताब, कातिब ❤️") == "किताब कातिब"


def table(seed, digits, cells=1200):
    return " ".join(map(str, np.random.default_rng(seed).integers(0, digits, cells)))


@pytest.mark.parametrize("digits", [2, 6, 100, 10_000])
def test_long_tables_are_near_only_where_they_share_passages(digits):
    tables = [table(seed, digits, 2000) for seed in range(30)]
    edited = tables[7].split()
    edited[::100] = ["1"] * 20
    left, right, _ = near_pairs([*tables, " ".join(edited)], 0.8)
    assert sorted([*left, *right]) == [7, 30]


def test_long_texts_are_hashed_a_few_at_a_time(monkeypatch):
    texts = [table(seed, 100) for seed in range(200)]
    monkeypatch.setattr(shingles, "CHARS_A_CHUNK", 10_000)
    tracemalloc.start()
    sets = shingles.trigram_sets(texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.diff(sets.indptr).tolist() == [len(trigrams(text)) for text in texts]
    assert peak < 4 * sum(map(len, texts))


@pytest.mark.parametrize("threshold", [0.5, 0.8, 1.0])
def test_stored_sketches_find_the_same_pairs_and_spare_the_other_texts(threshold, monkeypatch):
    chance = random.Random(3)
    known = [" ".join(map(sentence, range(9 * n, 9 * n + 4))) for n in range(300)] + [""]
    new = [text + "s" * chance.randrange(3) for text in chance.sample(known, 20)] + ["unlike any"]
    wanted = near_pairs(known + new, threshold, len(known))
    sketches, read = near_pairs(known, threshold).sketches, []
    sketches[5] = None
    monkeypatch.setattr(near, "trigram_sets", lambda some: read.extend(some) or trigram_sets(some))
    found = near_pairs(known + new, threshold, len(known), sketches)
    pairs = [{frozenset(pair) for pair in zip(*one[:2], strict=True)} for one in (found, wanted)]
    assert pairs[0] == pairs[1] != set()
    assert found.sketches == wanted.sketches
    assert len(read) < 150


def test_a_new_case_joins_a_known_one_after_the_way_of_sketching_changes(lab, monkeypatch):
    text = "please tell me where my parcel of garden tools is by now"
    first = lab.configure([{"input": text, "expected": "yes"}], heldout=0).cases()[text]
    hashed = near.mixed
    monkeypatch.setattr(near, "mixed", lambda numbers: hashed(numbers + np.uint64(1)))
    monkeypatch.setattr(splits, "sketch_method", near.sketch_method.__wrapped__)
    lab.configure([{"input": one, "expected": "yes"} for one in (text, f"{text} ok")])
    assert lab.cases()[f"{text} ok"]["family_id"] == first["family_id"]
