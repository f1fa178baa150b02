import json

from tests.suite.promptfoo.test_import import scores

# Each output, and an assertion that it fails in promptfoo and would pass as a check of our own.
STRICT = {
    "We’ll a": {"type": "contains", "value": "We'll"},
    "We’ll b": {"type": "regex", "value": "We'll"},
    "We’ll c": {"type": "equals", "value": "We'll c", "normalizeUnicode": True},
    "We’ll d": {"type": "levenshtein", "value": "We'll d", "threshold": 0},
    '{"a": "We’ll"}': {"type": "equals", "value": {"a": "We'll"}},
    "```json\n[1]\n```": {"type": "contains-json"},
    "```json\n[2]\n```": {"type": "contains-json", "value": {"type": "array"}},
}


def test_imported_checks_fold_no_typography_and_read_no_fenced_list(lab, bring):
    tests = [{"vars": {"q": output}, "assert": [one]} for output, one in STRICT.items()]
    bring(json.dumps({"prompts": "{{q}}", "providers": ["echo"], "tests": tests}))
    assert list(scores(lab).values()) == ["fail"] * len(STRICT)
