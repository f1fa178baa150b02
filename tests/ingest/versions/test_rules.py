"""The dataset rules hold whatever order rows arrive in and days are built in."""

from collections import Counter, defaultdict
from contextlib import nullcontext, suppress
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regua.common.errors import IncompleteError
from regua.ingest.cases.near import words_of
from tests.ingest.cases.trigrams import trigrams
from tests.support.lab import EQUALS, Lab, day, sentence

# Each topic is a chain: a text is near the next, and not near the one after that.
TEXTS = [
    " ".join(sentence(100 * topic + n) for n in range(step, step + 12))
    for topic in range(3)
    for step in range(4)
]
rows = st.lists(
    st.fixed_dictionaries(
        {
            "input": st.sampled_from(TEXTS + [text.upper() for text in TEXTS]),
            "expected": st.sampled_from(["a", "a", "a", "b", None]),
            "time": st.integers(0, 2).map(day),
            "group": st.sampled_from([None] * 8 + ["g"]),
        }
    ),
    min_size=8,
    max_size=20,
).map(lambda rows: [row | {"id": number} for number, row in enumerate(rows)])


def new_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("project"))
    return lab.configure(sources=[{"file": "*.jsonl"}], heldout=0.5, checks=EQUALS)


def is_near(one, other):
    one, other = trigrams(words_of(one)), trigrams(words_of(other))
    return len(one & other) >= 0.8 * len(one | other)


def majority_labels(rows):
    votes = defaultdict(Counter)
    for row in rows:
        votes[row["input"].lower()].update([row["expected"]] if row["expected"] else [])
    return {
        text: label
        for text, tally in votes.items()
        for label, number in tally.items()
        if 2 * number > tally.total()
    }


@settings(max_examples=8)
@given(rows, st.randoms(use_true_random=False))
@pytest.mark.service
def test_no_case_changes_side_or_gets_a_relative_across_the_split(tmp_path_factory, rows, random):
    lab, sides, arrived = new_lab(tmp_path_factory), {}, {}
    for number in range(3):
        batch = random.sample(rows, len(rows) // 2)
        lab.write(f"{number}.jsonl", batch)
        arrived |= {row["id"]: row for row in batch}
        on = day(random.randrange(3))
        due = [row for row in arrived.values() if row["time"] <= on]
        with nullcontext() if majority_labels(due) else pytest.raises(IncompleteError):
            cases = []
            cases = lab.build(on).cases.to_pylist()

        assert {c["input"].lower(): c["expected"] for c in cases} == majority_labels(due)
        for case in cases:
            assert sides.setdefault(case["input"].lower(), case["split"]) == case["split"]
    for one, other in combinations(sides, 2):
        if {sides[one], sides[other]} == {"dev", "heldout"}:
            assert not is_near(one, other)
    assert lab.column("SELECT count(*) FROM feedback") == [len(arrived)]


@settings(max_examples=5)
@given(rows, st.randoms(use_true_random=False))
@pytest.mark.service
def test_a_days_version_depends_on_no_order_of_rows_files_or_backfill(
    tmp_path_factory, rows, random
):
    compact, messy = new_lab(tmp_path_factory), new_lab(tmp_path_factory)
    compact.write("all.jsonl", rows)
    shuffled = random.sample(rows, len(rows))
    messy.write("b.jsonl", shuffled[:6])
    messy.write("a.jsonl", shuffled[3:])
    days = [day(2), day(1), day(0)]

    def version(lab, on):
        with suppress(IncompleteError):  # It has no cases yet.
            return lab.build(on).version

    in_order = {on: version(compact, on) for on in days}
    assert {on: version(messy, on) for on in random.sample(days, 3)} == in_order
