import pytest
from pydantic import ValidationError

from regua.kinds.checks import text
from tests.kinds.checks.grading import NOT, grade, status


@pytest.mark.parametrize(
    ("value", "output", "wanted"),
    [
        (8, "It costs 48", "fail"),
        (-3, "3", "fail"),
        (12, "Total: (12)!", "pass"),
        (-3, "it fell to −3.", "pass"),
        (52, "a B-52", "pass"),
        (1234.5, "$1,234.50", "pass"),
        (1234.5, "R$ 1.234,50", "pass"),
        (0.5, "1/2", "pass"),
        (3, "first 3, then 4", "fail"),
        (3, "three", "fail"),
    ],
)
def test_number_compares_the_last_number(value, output, wanted):
    assert status(output, type="number", value=value) == wanted


def test_number_takes_a_tolerance_and_a_decimal_mark():
    assert status("0.31", type="number", value="0.3", tolerance=0.01) == "pass"
    assert status("0.311", type="number", value="0.3", tolerance=0.01) == "fail"
    assert status("1.234", type="number", value="1234", decimal=",") == "pass"
    assert status("1.234", type="number", value="1234") == "fail"


def test_a_label_that_is_not_a_number_is_an_error():
    assert status("3", "many", type="number", value="{{ expected }}") == "error"


def test_equals_ignores_surrounding_whitespace_and_nothing_else():
    assert status(" bug\n", type="equals", value="bug") == "pass"
    assert status("Bug", type="equals", value="bug") == "fail"
    assert status("Bug", type="equals", value="bug", ignore_case=True) == "pass"
    assert status("cobranc\u0327a", type="equals", value="cobrança") == "pass"
    assert status("7", "007", type="equals", value="{{ expected }}") == "fail"


def test_contains_needs_all_values_and_with_not_allows_none():
    assert status("a b", type="contains", value=["a", "c"]) == "fail"
    assert status("a b", type="contains", value=["a", "c"], match="any") == "pass"
    assert status("a b", type="contains", value=["a", "c"], **NOT) == "fail"
    assert status("x y", type="contains", value=["a", "c"], **NOT) == "pass"


def test_no_match_for_extract_fails_even_a_negated_check():
    assert status("none", type="equals", value="1", extract=r"A: (\d)", **NOT) == "fail"
    assert status("A: 2", type="equals", value="1", extract=r"A: (\d)", **NOT) == "pass"


def test_a_label_in_a_pattern_is_matched_literally():
    assert status("a+b", "a+b", type="regex", value="^{{ expected }}$") == "pass"
    assert status("aab", "a+b", type="regex", value="^{{ expected }}$") == "fail"


def test_a_pattern_that_runs_away_is_an_error(monkeypatch):
    monkeypatch.setattr(text, "REGEX_SECONDS", 0.05)
    assert status("a" * 60 + "!", type="regex", value="^(a|aa)+$") == "error"


def test_json_checks_syntax_a_schema_or_fields():
    schema = {"type": "object", "required": ["id"]}
    assert status('{"a": NaN}', type="json") == "fail"
    assert status('{"id": 1}', type="json", schema=schema) == "pass"
    assert status("{}", type="json", schema=schema) == "fail"
    verdict = grade(
        '{"a": 1, "b": 1, "c": 0}', {"a": 1.0, "b": True}, type="json", value="{{ expected }}"
    )
    assert (verdict.status, verdict.score, verdict.reason) == (
        "fail",
        0.5,
        "$.b: expected true, got 1",
    )


def test_a_schema_never_fetches_a_reference(server):
    assert status("{}", type="json", schema={"$ref": f"{server.url}/schema"}) == "error"
    assert not server.requests


def test_an_expression_must_give_a_boolean():
    assert status("ab", type="expr", value="output | length == 2") == "pass"
    assert status("ab", type="expr", value="output | length") == "error"
    assert status("ab", type="expr", value="output.__class__.__name__ == 'str'") == "error"


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "equals", "value": "{{ expected }}"},
        {"type": "contains", "value": "{{ metadata.tier }}", **NOT},
        {"type": "expr", "value": "context not in output"},
    ],
)
def test_missing_data_skips_a_check(settings):
    assert status("text", **settings) == "skipped"


def test_a_false_when_gives_no_verdict():
    assert status("x", type="equals", value="{{ expected }}", when="expected") is None


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "regex", "value": "("},
        {"type": "equals", "value": "{{ expcted }}"},
        {"type": "number", "value": "ten"},
        {"type": "json", "schema": {"type": "thing"}},
        {"type": "expr", "value": "1 +"},
    ],
)
def test_a_check_that_cannot_work_is_refused(settings):
    with pytest.raises(ValidationError):
        grade("x", **settings)
