import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from regua.common.templates import Template
from regua.files.document import Document, to_yaml
from regua.kinds.candidates.base import Case
from regua.suite.promptfoo.nunjucks import literal
from regua.suite.promptfoo.regexes import from_javascript

ECHO = "prompts: '{{q}}'\nproviders: [echo]\n"


def scores(lab):
    lab.evaluate()
    query = "SELECT input, check_name, status FROM scores JOIN latest_cases USING (case_id)"
    return {(input, name): status for input, name, status in lab.sql(query)}


def test_providers_keep_their_settings_and_no_key_is_copied(lab, bring):
    done = bring("""
        prompts: ['{{q}}']
        providers:
          - {id: 'openai:chat:gpt-4o', config: {apiKey: sk-first, apiBaseUrl: 'http://127.0.0.1:9/v1', top_p: 0.5}}
          - {id: 'openai:o3', label: big thinker, config: {apiKey: sk-second, headers: {X-Api-Key: sk-third}}}
          - anthropic:messages:claude-haiku-4-5
          - {id: 'azure:chat:mine', config: {apiHost: mine.example, apiVersion: v1, apiKeyEnvar: MINE}}
          - {id: 'bedrock:us.amazon.nova-lite-v1:0', config: {region: sa-east-1, secretAccessKey: sk-fourth}}
          - {id: 'google:gemini-2.5-flash', config: {generationConfig: {maxOutputTokens: 9}, odd: 1}}
          - ollama:chat:llama3.2:1b
          - openrouter:meta-llama/llama-3-8b
          - exec:./run.sh
        tests: [{vars: {q: hi}}]
        """)
    models = list(lab.suite.candidates.values())
    assert [model.model for model in models] == [
        "openai/gpt-4o",
        "openai/o3",
        "anthropic/claude-haiku-4-5",
        "azure/mine",
        "bedrock/us.amazon.nova-lite-v1:0",
        "gemini/gemini-2.5-flash",
        "ollama_chat/llama3.2:1b",
        "openrouter/meta-llama/llama-3-8b",
    ]
    assert [m.api_key for m in models[:4]] == [
        "${OPENAI_API_KEY}",
        "${OPENAI_API_KEY_2}",
        None,
        "${MINE}",
    ]
    assert models[0].params == {"temperature": 0, "max_tokens": 1024, "top_p": 0.5}
    assert models[1].params == {"extra_headers": {"X-Api-Key": "${X_API_KEY}"}}
    assert (models[3].api_base, models[5].params) == ("https://mine.example", {"max_tokens": 9})
    assert [problem["place"] for problem in done["problems"]] == [
        "promptfooconfig.yaml:8",
        "promptfooconfig.yaml:11",
    ]
    assert "sk-" not in str(done) + (lab.folder / "suite.yaml").read_text()


def test_every_kind_of_prompt_renders_as_it_did_and_a_variable_stays_text(lab, bring):
    bring(
        """
        prompts: [file://two.txt, file://chat.json, {id: file://chat.yaml, label: kind}, 'Say hi']
        providers: [openai:m]
        tests: [{vars: {q: "say \\"{{7*7}}\\" please\\n", n: 1.0, items: [{a: 1}]}}]
        """,
        two_txt="{{ q }} {{n}}{{gone}}\n---\n{% for q in items %}{{ q | dump }}{% endfor %} {{ items.length }}\n",
        chat_json='[{"role": "user", "content": "Q: {{q}}"}]',
        chat_yaml="- role: system\n  content: Be kind\n- role: user\n  content: '{{ q | upper }}'",
    )
    [case] = lab.cases().values()
    seen = Case(case["input"], Document(case["context"], "").data, {})
    assert {
        name: [m["content"] for m in c.request(seen)] for name, c in lab.suite.candidates.items()
    } == {
        "m/two1": ['say "{{7*7}}" please 1'],
        "m/two2": ['{"a": 1} 1'],
        "m/chat": ['Q: say "{{7*7}}" please'],
        "m/kind": ["Be kind", 'SAY "{{7*7}}" PLEASE'],
        "m/prompt4": ["Say hi"],
    }


def test_tests_come_from_every_kind_of_file_and_merge_without_losing_an_assertion(lab, bring):
    done = bring(
        ECHO
        + """
shared: {short: {type: word-count, value: {max: 2}, metric: Brevity}}
defaultTest: {assert: [{$ref: '#/shared/short'}]}
tests:
  - file://a.csv
  - file://b.yaml
  - file://c.jsonl
  - {vars: {q: [one, One]}, assert: [{type: equals, value: one}]}
""",
        a_csv='q,__expected1,__expected2,__metadata:topic\none,contains: n,"not-icontains-any: X, y",a\ntwo,fn:true,,b\n',
        b_yaml="- vars: {q: one}\n  assert: [{type: contains, value: z}]",
        c_jsonl='{"vars": {"q": "a b c"}}',
    )
    assert scores(lab) == {
        ("one", "contains"): "pass",
        ("one", "contains_2"): "fail",
        ("one", "not-icontains-any"): "pass",
        ("one", "equals"): "pass",
        ("One", "equals"): "fail",
        ("two", "javascript"): "skipped",
        ("a b c", "Brevity"): "fail",
    } | {(input, "Brevity"): "pass" for input in ("one", "One", "two")}
    assert (list(lab.suite.checks), done["problems"][0]["place"]) == (["Brevity"], "a.csv:3")


def test_python_from_a_file_is_copied_and_javascript_never_passes(lab, bring):
    bring(
        ECHO
        + """
tests:
  - vars: {q: hi, want: hi}
    assert:
      - {type: python, value: 'file://own.py:same', metric: file}
      - {type: python, value: "n = len(output)\\nreturn {'pass': n > 5, 'reason': 'short'}", metric: body}
  - vars: {q: lenient}
    threshold: 0
    assert: [{type: javascript, value: 'true', weight: 0}, {type: contains, value: l}]
""",
        own_py="import helper\ndef same(output, context):\n    return output == helper.want(context) == context['vars']['q']",
        helper_py="def want(context): return context['vars']['want']",
    )
    assert scores(lab) == {
        ("hi", "file"): "pass",
        ("hi", "body"): "fail",
        ("lenient", "score"): "skipped",
    }


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (
            "defaultTest: {asserts: []}",
            'yaml:3: defaultTest has the unknown key "asserts". Did you mean "assert"',
        ),
        ("test: [{vars: {q: a}}]", 'yaml:3: unknown key "test"'),
        ("tests: file://gone.csv", 'No file matches "gone.csv"'),
        ("tests: [{$ref: '#/tests/0'}]", "in a circle"),
        (
            "tests: [{vars: {q: &n [a, b, c, d, e, f, g, h], a: *n, b: *n, c: *n, d: *n, e: *n}}]",
            "over 200,000",
        ),
        (
            "tests: [{vars: {q: a}, assert: [{type: contains, value: a, weight: -1}]}]",
            "would not load",
        ),
    ],
)
def test_a_config_that_cannot_be_trusted_writes_nothing(lab, bring, rest, message):
    assert message in bring(ECHO + rest, expect=2)
    assert not lab.folder.exists()


def test_it_writes_over_a_suite_only_when_told_to(lab, bring):
    bring(ECHO + "tests: [{vars: {q: a}}]")
    assert "--force" in bring(ECHO + "tests: [{vars: {q: b}}]", expect=2)
    assert [case["split"] for case in lab.cases().values()] == ["dev"]
    bring(ECHO + "tests: [{vars: {q: b}}]", "--force")
    assert list(lab.cases()) == ["b"]


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"^\s$", "\xa0", True),
        (r"[\s,]", "\ufeff", True),
        (r"a{,2}", "a{,2}", True),
        (r"[[:alpha:]]", "a]", True),
        (r"[[:alpha:]]", "b", False),
        (r"(?<x>a)\k<x>", "aa", True),
        (r"[^]", "\n", True),
        (r"\bé", "é", False),
        (r"[$.]", "$", True),
    ],
)
def test_a_pattern_keeps_javascripts_meaning(pattern, text, matches):
    assert bool(regex.search(from_javascript(pattern), text)) == matches


@given(st.text("{}%# \n\r\x85'\"-:01e.é", max_size=12))
def test_text_survives_being_written_as_a_template_in_yaml(text):
    assert Document(to_yaml([text]), "").data == [text]
    if "\r" not in text:
        assert Template(literal(text), frozenset()).render({}) == text


@pytest.mark.parametrize(
    "above", ["", "Our tests,,\n,,\n", "sep=,\n", "# Exported on Monday\n# By; a; b; c; d\n"]
)
def test_a_title_above_a_sheets_header_changes_nothing(lab, bring, above):
    sheet = "q,remark,__expected\nhello,fine,contains: ell\nq,odd,contains: z\n"
    bring(f"{ECHO}tests: file://tests.csv", tests_csv=above + sheet)
    assert scores(lab) == {("hello", "contains"): "pass", ("q", "contains"): "fail"}
