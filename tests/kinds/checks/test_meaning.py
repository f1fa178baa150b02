"""Checks compare what people mean: typography, lists, fenced blocks and labels with gaps."""

import pytest
from pydantic import ValidationError

from regua.calls.questions import NoReplyError, ask_typed, fenced_block
from regua.evaluation.results.ambiguous import ambiguous_extracts
from regua.kinds.checks.text import SEVERAL_MATCHES
from tests.kinds.checks.grading import NOT, check_of, grade, status
from tests.support.lab import counts, sentence

LABEL = "{{ expected }}"


@pytest.mark.parametrize("kind", ["equals", "contains", "regex"])
@pytest.mark.parametrize(
    ("plain", "fancy"),
    [
        ("We'll refund", "We’ll refund"),
        ("guarantee", "guar\u200ban\u00adtee"),
        ("PED-999", "PED\u2011999"),
        ('a "b" c', "a “b”\xa0c"),
        ("wait... fine (OK)", "wait… ﬁne （ＯＫ）"),
    ],
)
def test_typography_is_folded_in_the_answer_and_in_the_label(kind, plain, fancy):
    for output, label in ((plain, fancy), (fancy, plain)):
        assert status(output, label, type=kind, value=LABEL) == "pass"
        assert status(output, label, type=kind, value=LABEL, **NOT) == "fail"
        for normalize in (False, "nfc"):
            assert status(output, label, type=kind, value=LABEL, normalize=normalize) == "fail"


@pytest.mark.parametrize(
    ("kind", "value", "holds", "lacks"),
    [
        ("contains", "—", "a—b", "a-b"),
        ("contains", " — ", "a — b", "a - b"),
        ("contains", "-", "a-b", "a—b"),
        ("contains", "\u200b", "a\u200bb", "ab"),
        ("contains", "x2", "x2", "x²"),
        ("regex", r"\w—\w", "a—b", "a-b"),
        ("regex", r"\u2014", "a—b", "a-b"),
        ("regex", r"\N{EM DASH}", "a—b", "a-b"),
        ("regex", r"[^\x00-\x7f]", "a’b", "a'b"),
        ("regex", r"^[ -~]+$", "a'b", "a’b"),
        ("regex", r"^(?!.*We'll)", "We will", "We’ll"),
        ("regex", r'^"[^"]*"$', '"a “b”"', '"a "b""'),
        ("equals", "bug", "\ufeff bug \u200b", "b ug"),
    ],
)
def test_a_value_that_is_about_typography_matches_literally(kind, value, holds, lacks):
    assert [status(text, type=kind, value=value) for text in (holds, lacks)] == ["pass", "fail"]


def test_extract_matches_folded_text_and_gives_what_was_written():
    picked = {"extract": r"It's: (.+)"}
    assert status("It’s:\xa0a—b", type="contains", value="—", **picked) == "pass"
    assert status('It’s: {"a": "“x”"}', type="json", value={"a": '"x"'}, **picked) == "pass"


@pytest.mark.parametrize(
    ("output", "context", "wanted"),
    [
        ("See PED\u2011999", "PED-123", "fail"),
        ("See PED–999", "PED-123 and 999", "fail"),
        ("See PED\u2011999", "PED-999", "pass"),
        ("See PED-999", "PED\u2011999", "pass"),
        ("PED-100–PED-200—2 orders", "PED-100, PED-200", "pass"),
        ("It is 10000", "10000–20000", "pass"),
        ("12345，67890", "12345", "fail"),
    ],
)
def test_grounded_reads_an_id_with_any_hyphen(output, context, wanted):
    assert status(output, context=context, type="grounded") == wanted


@pytest.mark.parametrize("label", [["New York", "NYC"], '["New York","NYC"]'])
def test_a_label_that_is_a_list_counts_as_a_list_in_the_suite_does(label):
    def statuses(*outputs, **settings):
        return [status(output, label, **{"value": LABEL} | settings) for output in outputs]

    assert statuses("NYC", '[ "New York", "NYC" ]', type="equals") == ["pass", "pass"]
    assert statuses("York", '["NYC"]', type="equals") == ["fail", "fail"]
    assert statuses("in NYC", "in LA", type="contains", **NOT) == ["fail", "pass"]
    assert statuses("NYC", "New York, NYC", type="contains") == ["fail", "pass"]
    assert statuses("A: NYC", "NYC", type="regex", value="A: " + LABEL) == ["pass", "fail"]
    assert statuses("NYC", type="equals", value="{{ expected | tojson }}") == ["fail"]


def test_empty_and_nested_lists_and_text_in_brackets():
    assert status("x", [], type="contains", value=LABEL, **NOT) == "pass"
    assert status("x", [], type="contains", value=LABEL) == "skipped"
    assert status("[]", [], type="equals", value=LABEL) == "pass"
    assert status("2", [1, 2], type="equals", value=LABEL) == "pass"
    assert status('{"a": 1}', [{"a": 1}], type="equals", value=LABEL) == "fail"
    assert status("page 1", "[1]", type="contains", value=LABEL) == "fail"
    assert status("a", type="equals", value='["a"]') == "fail"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Here it is:\n\n```sql\nSELECT 1\n```\nIt counts.", "SELECT 1"),
        ("Here: ```SQL\r\nSELECT 1```", "SELECT 1"),
        ("1. Run\n   ~~~ sqlite3\n   SELECT 1\n   ~~~", "SELECT 1"),
        ("```SELECT 1```", "SELECT 1"),
        ('```json {"a": 1}```', '{"a": 1}'),
        ('```\n{"a": "no ``` here"}\n```', '{"a": "no ``` here"}'),
        ("```\nSELECT 1\n```\nor\n```\nSELECT 2\n```", None),
        ("```\nSELECT 1\n```\nNo:\n```\nSELECT", None),
        ("SELECT `a`", None),
    ],
)
def test_exactly_one_fenced_block_is_read(text, code):
    assert fenced_block(text) == code


def test_sql_and_json_are_read_from_a_block_after_a_sentence(tmp_path):
    (script := tmp_path / "shop.sql").write_text("CREATE TABLE t (a); INSERT INTO t VALUES (1);")
    query = "Try this:\n```sql\nSELECT a FROM t\n```\n"
    assert status(query, "SELECT 1", type="sql", database=script) == "pass"
    assert status(query * 2, "SELECT 1", type="sql", database=script) == "fail"
    listed, anywhere = 'Here:\n```json\n[{"a": 1}]\n```', {"type": "json", "anywhere": True}
    assert status(listed, value=[{"a": 1}], **anywhere) == "pass"
    assert status(listed, schema={"type": "array"}, **anywhere) == "pass"
    assert status(listed, value={"a": 1}, **anywhere) == "pass"
    assert status(listed, schema={"required": ["b"]}, **anywhere) == "fail"
    assert status(listed, type="json") == "fail"


def test_a_verdict_is_read_from_one_block_unless_another_stands_beside_it():
    def verdict(reply):
        return ask_typed(lambda _: reply, None, [], lambda found: found.get("verdict"))

    block = '```json\n{"verdict": "pass"}\n```'
    assert verdict(f"It meets the criterion.\n{block}") == "pass"
    assert verdict('{"reason": "it has\n```\n1\n```\n", "verdict": "fail"}') == "fail"
    for reply in (f'It says\n{block}\nbut {{"verdict": "fail"}}', f"{block}\n{block}"):
        with pytest.raises(NoReplyError):
            verdict(reply)


def test_extract_takes_the_first_match_and_a_run_counts_answers_where_that_matters(lab):
    outputs = ["Answer: C\nWait. Answer: D", "Answer: D\nSo, Answer: D", "Answer: D. Answer: A"]
    rows = [{"input": sentence(n), "expected": "D", "output": o} for n, o in enumerate(outputs)]
    check = {"type": "equals", "value": LABEL, "extract": r"Answer: (\w)"}
    checks = {"first": check, "last": check | {"last": True}, "sure": check | {"last": False}}
    checks["whole"] = {"type": "composite", "checks": [check]}
    lab.configure(rows, checks=checks, candidates={"live": {"recorded": "production"}})
    result = lab.evaluate()
    assert counts(result) == (1, 2, 0, 0)
    passed = "SELECT check_name FROM scores JOIN cases USING (case_id) WHERE status = 'pass'"
    assert lab.column(f"{passed} AND input LIKE '0 %'") == ["last"]
    assert [warning[:34] for warning in ambiguous_extracts(lab.store, result["run_id"])] == [
        "In 2 answers, the extract of first",
        "In 2 answers, the extract of whole",
    ]
    assert grade(outputs[2], "D", **check).reason == SEVERAL_MATCHES
    assert status("a\nb", type="equals", value="b", extract="(.*)", last=True) == "pass"
    with pytest.raises(ValidationError, match="extract"):
        check_of({"type": "equals", "value": "a", "last": True})


@pytest.mark.parametrize("label", [{"name": "x"}, "plain text", ["a"]])
@pytest.mark.parametrize(
    ("field", "settings"),
    [
        ("city", {"type": "equals", "value": "{{ expected.city }}"}),
        ("city", {"type": "contains", "value": "in {{ expected['city'].lower() }}", **NOT}),
        ("city.zip", {"type": "number", "value": "{{ expected.city.zip }}"}),
        ("city", {"type": "json", "value": "{{ [expected.a | default(1), expected.city] }}"}),
        ("city", {"type": "expr", "value": "expected.city in output"}),
        ("items", {"type": "json", "value": "{{ expected.items }}"}),
        ("title", {"type": "regex", "value": "a {{ expected.title }}"}),
        ("city", {"type": "json", "when": "expected.city == 'Lima'"}),
    ],
)
def test_a_label_that_lacks_a_field_skips_and_the_reason_names_it(label, field, settings):
    verdict = grade("1", label, **settings)
    assert verdict.status == "skipped"
    assert verdict.reason.endswith(f"this case has no expected.{field}")


def test_a_fault_in_a_template_stays_an_error():
    assert status("a", type="expr", value="output.split()[3] == 'a'") == "error"
    assert status("a", {"n": 1}, type="expr", value="expected.n + output == 1") == "error"


def test_unchanged_settings_keep_the_fingerprint_that_stored_runs_have():
    judge = {"type": "judge", "criterion": "Kind.", "judge": {"model": "openai/m"}}
    checks = [judge, {"type": "equals", "value": LABEL, "extract": "(.)", "normalize": False}]
    assert [check_of(check).fingerprint() for check in checks] == [
        "d583a6fdbeb5abb8",
        "5358a9e0bbe00a98",
    ]


def test_a_list_as_pandas_writes_it_is_a_list():
    label, settings = "['NYC', 'New York']", {"value": "{{ expected }}"}
    assert [status(one, label, type="equals", **settings) for one in ("NYC", label)] == ["pass"] * 2
    assert status("NYC", label, type="contains", **settings, **NOT) == "fail"


def test_line_endings_are_typography():
    assert status("a\r\nb", type="equals", value="a\nb") == "pass"
