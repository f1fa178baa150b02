import pytest

from regua.common.errors import InputError
from regua.suite.borrowing import with_model
from tests.support.lab import EQUALS, numbered

HEAD = "start: 2026-09-01\nsources:\n  - file: rows.jsonl\n"
SCHEDULED = 'schedule: "0 6 * * *"\ncandidates:\n'


def test_a_misspelt_key_stops_the_run_before_any_call(lab, server):
    lab.configure(numbered(2), candidates={"m": server.model()}, cheks=EQUALS)
    ended = lab.regua("run", expect=2)
    assert 'datasets/demo/suite.yaml:10: unknown key "cheks". Did you mean "checks"?' in ended.err
    assert (ended.out, server.requests) == ("", [])


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("    feilds: {}\n", ':4: unknown key "feilds". Did you mean "fields"'),
        ("checks:\n  a:\n    type: equal\n", ':6: checks.a.type: unknown type "equal". Did you'),
        ("checks:\n  a: {type: equals}\n", ':5: checks.a: "value" is required'),
        ("checks:\n  a:\n    type: equals\n    value: {{ expected }}\n", "starts with {{ in"),
        ("trials: 1\ntrials: 2\n", ':5: "trials" is set twice'),
        ("heldout: 20\n", ":4: heldout: it should be less than 1"),
        ("baseline: x\n", ':4: baseline: there is no candidate "x"'),
        ("schedule: daily\n", "not a cron line"),
        ("candidates:\n  a: {prompt: hi}\n", "needs exactly one of these keys"),
        ("candidates:\n  a: {model: m, prompt: hi}\n", "put {{ input }} in it"),
        ("candidates:\n  a: {python: gone.py:f}\n", 'no file "gone.py"'),
        ("candidates:\n  a|b: {model: m}\n", "use letters, digits"),
        (SCHEDULED + "  a: {model: m}\n", "so set budget"),
        (SCHEDULED + "  a: {http: 'http://127.0.0.1'}\nbudget: {calls: 9}\n", "safe_to_replay"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, rest, message):
    lab.write("suite.yaml", (HEAD + rest).encode())
    with pytest.raises(InputError) as raised:
        _ = lab.suite
    assert message in str(raised.value)


def test_values_keep_their_spelling(lab):
    lab.write("suite.yaml", HEAD + "checks:\n  a: {type: equals, value: [007, no, 1.10, 12:30]}\n")
    assert lab.suite.checks["a"].value == ["007", "no", "1.10", "12:30"]


def test_aliases_that_multiply_are_refused(lab):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    lab.write("suite.yaml", "\n".join(["a0: &a0 x", *levels]))
    with pytest.raises(InputError, match="holds over"):
        _ = lab.suite


def test_a_label_is_required_only_if_a_check_always_reads_it(lab):
    assert lab.configure(checks=EQUALS).suite.required == ["expected"]
    assert lab.configure(checks={"a": EQUALS["right"] | {"when": "expected"}}).suite.required == []


def test_one_broken_suite_leaves_the_others_running(lab):
    lab.configure(numbered(2, output="yes"), checks=EQUALS)
    lab.configure(candidates={"live": {"recorded": "production"}})
    lab.name = "broken"
    lab.write("suite.yaml", "start: soon")
    report = lab.regua("run", "--json", expect=2).json
    assert [(result["suite"], result["passed"]) for result in report["results"]] == [("demo", 2)]
    assert [error["suite"] for error in report["errors"]] == ["broken"]


def test_an_added_model_never_gets_another_providers_key(lab, server):
    suite = lab.configure(candidates={"m": server.model(prompt="Q: {{ input }}")}).suite
    added = with_model(suite, "anthropic/other").candidate("anthropic/other")
    assert (added.prompt, added.api_key, added.api_base) == ("Q: {{ input }}", None, None)


def test_a_suite_may_be_typed_loosely(lab):
    loose = HEAD.replace("2026-09-01", "13/09/2026") + "description:\ngate:\n"
    lab.write("suite.yaml", loose + "checks:\n  a: {type: Equals, value: x}\n")
    assert (str(lab.suite.start), lab.suite.checks["a"].type) == ("2026-09-13", "equals")
