from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from regua.cases.near import components, near_pairs, words_of
from tests.cases.trigrams import trigrams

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
    assert components(len(texts), *near_pairs(texts, threshold)).tolist() == wanted.tolist()


def test_only_the_words_count():
    assert words_of("  Não,  CHEGOU!! 🙏") == "não chegou"
