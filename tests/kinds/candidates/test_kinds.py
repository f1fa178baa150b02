import json

import pytest

from regua.common.errors import InputError
from tests.support.lab import EQUALS, counts, day, numbered
from tests.support.server import Reply

CHAT = [
    {"role": "user", "content": "hi"},
    {"role": "assistant", "content": "hello"},
    {"role": "user", "content": "where is it?"},
]


def test_a_tickets_own_braces_reach_the_model_as_they_are(lab, server, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "hunter2-hunter2")
    ticket = "{{7*7}} {% raw %} ${SOME_KEY} <b>&"
    model = server.model(prompt="Ticket: {{ input }}")
    lab.configure([{"input": ticket}], candidates={"m": model}).evaluate()
    assert server.requests[0].prompt == f"Ticket: {ticket}"


def test_a_conversation_is_sent_as_messages(lab, server):
    system = {"role": "system", "content": "Shop: {{ context.shop }}"}
    model = server.model(messages=[system, {"role": "user", "content": "{{ input }}"}])
    lab.configure([{"input": CHAT, "context": {"shop": "Lua"}}], candidates={"m": model}).evaluate()
    assert server.requests[0].body["messages"] == [
        {"role": "system", "content": "Shop: Lua"},
        *CHAT,
    ]


def test_a_prompt_cannot_read_the_label(lab, server):
    lab.configure(candidates={"m": server.model(prompt="{{ input }} {{ expected }}")})
    with pytest.raises(InputError, match='cannot read "expected"'):
        _ = lab.suite


def test_python_may_be_async_and_return_context_and_usage(lab):
    lab.write(
        "code.py",
        """
        async def answer(case):
            assert not hasattr(case, "expected")
            print("this must not reach the results")
            return {"output": "doc-2", "context": ["doc-2"], "usage": {"cost_usd": 0.25}}
        """,
    )
    lab.configure(
        numbered(2, context=["doc-1"]),
        candidates={"rag": {"python": "code.py:answer", "version": "1"}},
        checks={"cited": {"type": "expr", "value": "output in context"}},
    )
    [result] = lab.regua("run", "--json").json["results"]
    assert (result["passed"], result["cost_usd"]) == (2, 0.5)


def test_two_suites_never_share_a_helper_module(lab):
    for name in ("one", "two"):
        lab.name = name
        lab.write("helper.py", f"WORD = '{name}'")
        lab.write("code.py", "import helper\ndef answer(case): return helper.WORD")
        lab.configure(numbered(1, expected=name), checks=EQUALS)
        lab.configure(candidates={"c": {"python": "code.py:answer"}})
        assert lab.evaluate()["passed"] == 1


def test_http_sends_a_case_as_data_and_stores_no_secret(lab, server, monkeypatch):
    monkeypatch.setenv("APP_URL", server.url)
    monkeypatch.setenv("APP_TOKEN", "token-0123456789")
    text = 'a "quote" & ${APP_TOKEN}/../x?y=1\n'
    server.reply = lambda r: Reply({"reply": {"text": "yes"}, "docs": [r.headers["authorization"]]})
    app = {
        "http": "${APP_URL}/chat?q={{ input }}",
        "headers": {"Authorization": "Bearer ${APP_TOKEN}"},
        "body": {"q": "{{ input }}", "docs": "{{ context }}"},
        "output": "reply.text",
        "context": "docs",
        "version": "1",
    }
    rows = [{"input": text, "context": ["a", "b"], "expected": "yes"}]
    assert lab.configure(rows, candidates={"app": app}, checks=EQUALS).evaluate()["passed"] == 1
    [request] = server.requests
    assert (request.path, request.query) == ("/chat", {"q": text})
    assert request.body == {"q": text, "docs": ["a", "b"]}
    assert request.headers["authorization"] == "Bearer token-0123456789"
    assert "token-0123456789" not in lab.stored_text()


@pytest.mark.parametrize(
    "reply",
    [Reply({"other": 1}), Reply(b"<html>"), Reply(status=302, headers={"Location": "/elsewhere"})],
)
def test_an_http_reply_with_no_output_is_an_error(lab, server, reply):
    server.reply = lambda _: reply
    app = {"http": server.url, "output": "text", "version": "1"}
    result = lab.configure(numbered(1), candidates={"app": app}, checks=EQUALS).evaluate()
    assert (result["errored"], len(server.requests)) == (1, 1)


def test_recordings_match_by_the_duplicate_key_and_outcomes_keep_their_type(lab):
    lab.write("answers.csv", "Question;Answer;outcome\n  WHERE is it ;;1\nother;x;true\n")
    recorded = {"recorded": "answers.csv", "fields": {"input": "question", "output": "answer"}}
    lab.configure(
        [{"input": "where is it"}, {"input": "other"}, {"input": "never answered"}],
        candidates={"r": recorded},
        checks={"done": {"type": "expr", "value": "outcome is integer"}},
    )
    assert counts(lab.evaluate()) == (1, 1, 0, 1)
    outcomes = lab.column("SELECT outcome FROM responses WHERE error IS NULL")
    assert sorted(map(repr, map(json.loads, outcomes))) == ["1", "True"]


def test_production_is_graded_on_its_latest_answer_up_to_the_day(lab):
    rows = [*numbered(1, output="no", time=day(5)), *numbered(1, output="yes", time=day(2))]
    lab.configure(rows, candidates={"live": {"recorded": "production"}}, checks=EQUALS)
    assert [lab.evaluate(on=day(ago))["passed"] for ago in (3, 0)] == [0, 1]
