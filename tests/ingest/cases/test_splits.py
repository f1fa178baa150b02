import pytest

from regua.common.errors import InputError
from tests.support.lab import day, numbered, sentence

LEFT = "my parcel has not arrived and the tracking page says that it was delivered today"
MIDDLE = LEFT + " to a neighbour"
RIGHT = MIDDLE + " whom i do not know"


def sides(lab):
    return {text: case["split"] for text, case in lab.cases().items()}


def pinned(lab, **rows):
    for split, texts in rows.items():
        lab.write(f"{split}.jsonl", [{"input": text} for text in texts])
    pins = [{"file": f"{split}.jsonl", "split": split} for split in rows]
    return lab.configure([], sources=[{"file": "rows.jsonl"}, *pins])


def test_changing_heldout_moves_only_new_families(lab):
    before = sides(lab.configure(numbered(40), heldout=0.5))
    assert set(before.values()) == {"dev", "heldout"}
    after = sides(lab.configure(numbered(60), heldout=0))
    assert after == before | {sentence(n): "dev" for n in range(40, 60)}


def test_a_new_case_follows_its_relative_even_after_that_is_gone(lab):
    sides(pinned(lab, heldout=[LEFT]))
    lab.write("heldout.jsonl", [{"input": "other"}])
    assert sides(lab.configure([{"input": MIDDLE}])) == {MIDDLE: "heldout", "other": "heldout"}


def test_a_case_related_to_both_sides_is_in_neither(lab):
    assert sides(pinned(lab, dev=[LEFT], heldout=[RIGHT])) == {LEFT: "dev", RIGHT: "heldout"}
    assert sides(lab.configure([{"input": MIDDLE}]))[MIDDLE] == "withheld"
    assert lab.column("SELECT input FROM latest_cases") == [LEFT]


def test_a_bridge_makes_two_families_of_one_side_one(lab):
    apart = lab.configure([{"input": LEFT}, {"input": RIGHT}]).cases()
    joined = lab.configure([{"input": text} for text in (LEFT, MIDDLE, RIGHT)]).cases()
    assert [len({c["family_id"] for c in cases.values()}) for cases in (apart, joined)] == [2, 1]


def test_a_group_is_one_family(lab):
    rows = [row | {"group": f"user-{n % 6}"} for n, row in enumerate(numbered(30))]
    cases = lab.configure(rows, heldout=0.5).cases().values()
    assert len({(case["family_id"], case["split"]) for case in cases}) == 6


def test_a_side_is_inherited_through_the_row_when_its_text_is_edited(lab):
    rows = [row | {"id": n} for n, row in enumerate(numbered(30))]
    before = sides(lab.configure(rows, heldout=0.5))
    after = sides(lab.configure([row | {"input": sentence(row["id"] + 100)} for row in rows]))
    assert after == {sentence(n + 100): before[sentence(n)] for n in range(30)}


def test_a_first_split_that_one_family_would_swallow_is_refused_and_can_be_mended(lab):
    preamble = " ".join(map(sentence, range(500, 530)))
    rows = [{"input": f"{preamble} {sentence(n)}", "context": sentence(n)} for n in range(120)]
    with pytest.raises(InputError, match=r"120 of the 120 .* family\.field"):
        lab.configure(rows, heldout=0.2).build()
    assert set(sides(lab.configure(family={"field": "context"})).values()) == {"dev", "heldout"}


def test_a_small_first_split_of_one_family_warns_and_later_families_split(lab):
    preamble = " ".join(map(sentence, range(500, 530)))
    rows = [{"input": f"{preamble} {sentence(n)}", "context": sentence(n)} for n in range(200)]
    before = sides(lab.configure(rows[:90], heldout=0.2))
    assert "family.field" in "".join(lab.notes.said)
    after = sides(lab.configure(rows, family={"field": "context"}))
    assert before.items() <= after.items()
    assert {after[row["input"]] for row in rows[90:]} == {"dev", "heldout"}


def test_a_backfill_has_the_text_that_a_row_had_then_in_the_split_that_it_has_now(lab):
    rows = [{"id": n % 10, "input": sentence(n), "time": day(3 - n // 10)} for n in range(20)]
    now = sides(lab.configure(rows, heldout=0.5))
    then = {text: case["split"] for text, case in lab.cases(day(3)).items()}
    assert then == {sentence(n): now[sentence(n + 10)] for n in range(10)}


def test_a_renamed_suite_keeps_its_splits_and_says_what_it_leaves_behind(lab):
    before = sides(lab.configure([*numbered(40), {"input": LEFT}], heldout=0.9))
    for name, heldout in (("second", 0.1), ("third", 0)):
        old, lab.notes.said = lab.name, []
        lab.folder.rename(lab.folder.with_name(name))
        lab.name = name
        after = sides(
            lab.configure([*numbered(40), {"input": LEFT}, {"input": MIDDLE}], heldout=heldout)
        )
        assert after == before | {MIDDLE: "heldout"}
        assert f"cases of {old}, which has no folder" in "".join(lab.notes.said)
    lab.notes.said = []
    assert sides(lab.configure(numbered(41)))[sentence(40)] == "dev"
    assert not lab.notes.said


def test_a_suite_beside_another_draws_its_own_splits(lab):
    sides(lab.configure(numbered(20), heldout=0.9))
    lab.name = "other"
    assert set(sides(lab.configure(numbered(20), heldout=0)).values()) == {"dev"}


def test_a_new_threshold_moves_no_case_and_counts_the_held_out_ones_that_it_finds_near_dev(lab):
    before = sides(pinned(lab, dev=[LEFT], heldout=[RIGHT, sentence(1)]))
    assert sides(lab.configure(family={"threshold": 0.9})) == before
    assert not lab.notes.said
    assert sides(lab.configure(family={"threshold": 0.5})) == before
    assert "related to 1 held-out case of 2" in "".join(lab.notes.said)


def test_a_pin_that_does_not_hold_is_named(lab):
    sides(pinned(lab, heldout=[LEFT]))
    assert not lab.notes.said
    after = sides(pinned(lab, heldout=[LEFT], dev=[LEFT, MIDDLE, "other"]))
    assert after == {LEFT: "heldout", MIDDLE: "heldout", "other": "dev"}
    assert "dev.jsonl has split: dev, but that leaves out 2 cases" in "".join(lab.notes.said)
