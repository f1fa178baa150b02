"""Great Expectations sees all that is new, and its findings are kept for what is not."""

import pytest

from regua.common.errors import InputError
from regua.ingest.validation import gx
from tests.support.lab import numbered

KNOWN = {
    "type": "expect_column_values_to_be_in_set",
    "kwargs": {"column": "expected", "value_set": ["yes"]},
}


@pytest.fixture
def validated(monkeypatch):
    """The expectations that have been run, by name."""
    names, unmet = [], gx.unmet

    def noting(table, expectations):
        names.extend(name for name, _ in expectations)
        return unmet(table, expectations)

    monkeypatch.setattr(gx, "unmet", noting)
    return names


def test_the_same_data_is_validated_once_and_still_warns(lab, validated):
    lab.configure(numbered(3, expected="no"), expectations={"known": KNOWN | {"warn": True}})
    lab.build()
    assert KNOWN["type"] in validated
    validated.clear()
    lab.build()
    assert validated == []
    assert [note for note in lab.notes.said if "fails on 3 rows" in note] == lab.notes.said
    assert len(lab.notes.said) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"rows": numbered(3, expected="no")},
        {"expectations": {"known": KNOWN | {"kwargs": KNOWN["kwargs"] | {"value_set": ["no"]}}}},
    ],
)
def test_other_data_or_another_expectation_is_validated_again(lab, change):
    lab.configure(numbered(3), expectations={"known": KNOWN}).build()
    with pytest.raises(InputError, match="fails its expectation known"):
        lab.configure(**change).build()
