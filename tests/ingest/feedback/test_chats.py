"""One conversation, written as each provider and framework would write it."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regua.common.chats import ChatError, current_input, read_input, read_transcript, reply_text
from regua.common.values import read_structure
from regua.ingest.feedback import parts, rows
from tests.support.lab import EQUALS, counts, day, numbered

TEXTS = ["Be kind.", "hi", "hello", "refund?", "billing"]
ROLES = ["system", "user", "assistant", "user", "assistant"]
CHAT = [{"role": role, "content": text} for role, text in zip(ROLES, TEXTS, strict=True)]
ASKED = CHAT[:-1]
URL = "https://example.com/a.png"
DATA = "data:image/png;base64,AAAA"


def spelled(write, user="user", assistant="assistant", system="system"):
    names = {"user": user, "assistant": assistant, "system": system}
    return [write(names[message["role"]], message["content"]) for message in CHAT]


def responses_item(role, text):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "id": "m", "role": role, "content": [{"type": kind, "text": text}]}


def constructor(name, text):
    kind = ["langchain", "schema", "messages", f"{name.title()}Message"]
    return {"lc": 1, "type": "constructor", "id": kind, "kwargs": {"content": text, "id": "7"}}


LAYOUTS = {
    "OpenAI": CHAT,
    "a chat UI": [m | {"id": n, "createdAt": "9:00", "rating": 1} for n, m in enumerate(CHAT)],
    "an SDK's dump": [m | {"tool_calls": None, "refusal": None, "name": None} for m in CHAT],
    "capitals": spelled(lambda role, text: {"role": role.title(), "content": text}),
    "Responses": {"instructions": TEXTS[0], "input": spelled(responses_item)[1:]},
    "Anthropic": {"system": [{"type": "text", "text": TEXTS[0]}], "messages": CHAT[1:]},
    "Bedrock": spelled(lambda role, text: {"role": role, "content": [{"text": text}]}),
    "Gemini": {
        "systemInstruction": {"parts": [{"text": TEXTS[0]}]},
        "contents": spelled(lambda r, t: {"role": r, "parts": [{"text": t}]}, "user", "model")[1:],
    },
    "Parquet": spelled(
        lambda r, t: {"role": r, "content": [{"text": t, "image": None, "reasoningContent": None}]}
    ),
    "ShareGPT": spelled(lambda role, text: {"from": role, "value": text}, "human", "gpt"),
    "LangChain dumps": [spelled(constructor, "human", "AI")],
    "LangChain dicts": spelled(lambda r, t: {"type": r, "data": {"content": t}}, "human", "ai"),
    "LangChain models": spelled(lambda r, t: {"type": r, "content": t, "id": "7"}, "human", "ai"),
    "LangChain pairs": spelled(lambda role, text: (role, text), "human", "ai"),
    "Vercel": spelled(lambda r, t: {"id": "7", "role": r, "parts": [{"type": "text", "text": t}]}),
}


@pytest.mark.parametrize("write", [lambda chat: chat, json.dumps, repr])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_input_and_reply(layout, write):
    exchange = read_input(write(LAYOUTS[layout]))
    assert (exchange.input, exchange.reply) == (ASKED, "billing")


CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}
WITH_TOOL = [
    {"role": "user", "content": "where?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Recife"},
    {"role": "assistant", "content": "In Recife."},
]
USE = {"id": "call_1", "name": "find"}
TOOL_TURNS = {
    "OpenAI": WITH_TOOL[1:3],
    "Responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "call_1", "id": "fc"} | CALL["function"],
        {"type": "function_call_output", "call_id": "call_1", "output": "Recife"},
    ],
    "Anthropic": [
        {"role": "assistant", "content": [USE | {"type": "tool_use", "input": {"n": 1}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "Recife"}],
        },
    ],
    "Gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"n": 1}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "Recife"}}]},
    ],
    "ShareGPT": [
        {"from": "function_call", "value": '{"name": "find", "arguments": {"n": 1}}'},
        {"from": "observation", "value": "Recife"},
    ],
    "LangChain": [
        {"type": "ai", "content": "", "tool_calls": [USE | {"args": {"n": 1}}]},
        {"type": "tool", "content": "Recife", "tool_call_id": "call_1"},
    ],
}


@pytest.mark.parametrize("layout", TOOL_TURNS)
def test_tools_used_for_the_reply_leave_the_input_and_earlier_ones_stay(layout):
    chat = [WITH_TOOL[0], *TOOL_TURNS[layout], WITH_TOOL[3]]
    exchange = read_input(chat)
    assert (exchange.input, exchange.reply) == (WITH_TOOL[:1], "In Recife.")
    assert exchange.transcript == WITH_TOOL
    assert read_transcript(chat) == (chat if layout == "Anthropic" else WITH_TOOL)
    assert read_input([*chat, CHAT[1]]).input == [*WITH_TOOL, CHAT[1]]


@pytest.mark.parametrize(
    "value",
    [
        ASKED,
        WITH_TOOL[:3],
        [{"content": "x", "role": "developer"}, {"content": "hi", "name": "ana", "role": "user"}],
        [{"role": "user", "content": [{"text": "hi", "type": "text"}]}],
        [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]}],
        [{"role": "interviewer", "content": "why?"}],
        [{"role": "user", "name": "Ana"}],
        '{"role": "admin"}',
        '{"type": "user", "text": "hi"}',
        '["user", "admin"]',
        json.dumps({"tier": "gold", "conversation": ASKED}),
        '[{"from": "Recife", "value": 3}]',
        "['a', 'b']",
    ],
)
def test_a_clean_chat_and_what_is_no_chat_stay_exactly_as_they_are(value):
    assert json.dumps(read_input(value).input) == json.dumps(value)


@pytest.mark.parametrize(
    ("part", "url"),
    [
        ({"type": "input_image", "image_url": URL}, URL),
        ({"type": "image", "source": {"type": "url", "url": URL}}, URL),
        ({"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}, DATA),
        ({"inlineData": {"mimeType": "image/png", "data": "AAAA"}}, DATA),
        ({"image": {"format": "png", "source": {"bytes": "AAAA"}}}, DATA),
        ({"type": "uri", "modality": "image", "uri": URL}, URL),
    ],
)
def test_an_image_is_kept(part, url):
    [message] = read_input([{"role": "user", "content": [{"text": "what?"}, part]}]).input
    assert message["content"][1] == {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize(
    "chat",
    [
        [{"role": "assistant", "content": "secret"}],
        [{"role": "user", "content": [{"type": "image", "source": {"file_id": "secret"}}]}],
        [{"role": "user", "content": [{"type": "secret"}]}],
    ],
)
def test_a_chat_that_cannot_be_asked_is_refused_without_its_text(chat):
    with pytest.raises(ChatError) as raised:
        read_input(chat)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "said",
    [
        {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "bug"}]},
        {"content": "bug", "reasoning_content": "hm"},
        {"parts": [{"text": "hm", "thought": True}, {"text": "bug"}]},
    ],
)
def test_reasoning_stays_in_the_reply_and_out_of_earlier_turns(said):
    chat = [CHAT[1], {"role": "assistant"} | said]
    reply = read_input(chat).reply
    assert ('"hm"' in reply, reply_text(reply)) == (True, "bug")
    assert read_input([*chat, CHAT[1]]).input[1] == {"role": "assistant", "content": "bug"}


WORDS = "role content parts type text from value user assistant tool tool_calls name image_url id"
words = st.sampled_from([*WORDS.split(), "tool_use", "tool_result", "thinking", "system", ""])
values = st.recursive(
    words | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
roles = st.sampled_from(["user", "assistant", "tool", "system", "human"])
messages = st.fixed_dictionaries(
    {"role": roles, "content": values}, optional={"tool_calls": values}
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(messages, min_size=1, max_size=4))
def test_an_input_never_ends_in_a_reply_and_reads_the_same_when_stored(chat):
    try:
        input = read_input(chat).input
    except ChatError:
        return
    assert input[-1]["role"] != "assistant"
    assert current_input(json.dumps(input)) == input


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (r"['a\nb', 'c']", ["a\nb", "c"]),
        ("""['a b' "it's"\n 'c']""", ["a b", "it's", "c"]),
        ("{'a': None, 'b': [True]}", {"a": None, "b": [True]}),
        ("['a'] and more", "['a'] and more"),
        ("['a', ...]", "['a', ...]"),
    ],
)
def test_a_list_as_pandas_writes_it_is_a_list(cell, value):
    assert read_structure(cell) == value


def test_layouts_merge_into_one_case_that_recordings_and_production_answer(lab):
    frame = pd.DataFrame({"input": LAYOUTS.values(), "expected": "billing"})
    lab.write("rows.csv", frame.assign(context="['a\\nb', 'c']").to_csv(index=False).encode())
    lab.write("said.jsonl", [{"input": LAYOUTS["ShareGPT"], "context": ["a\nb", "c"]}])
    candidates = {"then": {"recorded": "production"}, "file": {"recorded": "said.jsonl"}}
    lab.configure(sources=[{"file": "rows.csv"}], candidates=candidates, checks=EQUALS)
    [case] = lab.cases().values()
    assert (json.loads(case["input"]), case["occurrences"]) == (ASKED, len(LAYOUTS))
    assert [counts(lab.evaluate(name)) for name in candidates] == [(1, 0, 0, 0)] * 2


@pytest.mark.parametrize("rotated", [False, True])
def test_rows_stored_by_an_earlier_reader_are_read_again_and_keep_their_hashes(
    lab, monkeypatch, rotated
):
    query = "SELECT text_id, row_hash, input, output FROM stored"

    def pulled():
        with lab.store.sql(stored=lab.pull().texts) as database:
            return database.execute(query + " WHERE input <> 'x'").fetchall()[0]

    file = lab.write("a.jsonl", [{"input": LAYOUTS["a chat UI"]}])
    lab.configure([{"input": "x"}], sources=[{"file": "*.jsonl"}])
    with monkeypatch.context() as earlier:
        earlier.setattr(parts, "_READER_REVISION", 1)
        earlier.setattr(rows, "_understood", lambda fields: ({}, None))
        before = pulled()
    if rotated:
        file.unlink()
    assert pulled() == (*before[:2], json.dumps(ASKED), "billing")
    assert current_input(before[2]) == ASKED


def test_a_python_source_may_give_message_objects(lab):
    lab.write(
        "feed.py",
        """
        from pydantic import BaseModel

        class Said(BaseModel):
            type: str
            content: str

        def rows(start, end):
            yield {"input": [Said(type="human", content="hi"), Said(type="ai", content="hello")]}
        """,
    )
    pulled = lab.configure(start=str(day()), sources=[{"python": "feed.py:rows"}]).pull()
    assert list(pulled.texts.rows(["input", "output"])) == [
        {"input": json.dumps(CHAT[1:2]), "output": "hello"}
    ]


@pytest.mark.parametrize(
    "chat",
    [
        [{"role": "user", "content": "q"}, {"role": "AI Assistant", "content": "a"}],
        "[{'role': 'user', 'content': 'q'}\n {'role': 'assistant', 'content': 'a'}]",
        "[HumanMessage(content='q', additional_kwargs={}), AIMessage(content='a')]",
    ],
)
def test_the_reply_is_cut_off_whoever_gave_it_and_however_it_was_printed(chat):
    exchange = read_input(chat)
    assert (exchange.input, exchange.reply) == ([{"role": "user", "content": "q"}], "a")


def test_a_chat_between_unknown_speakers_is_refused():
    with pytest.raises(ChatError, match="may end in its reply"):
        read_input([{"role": "cliente", "content": "q"}, {"role": "loja", "content": "a"}])


def test_a_candidate_that_can_read_its_label_in_metadata_is_told(lab):
    source = {"file": "rows.jsonl", "fields": {"expected": "review.queue"}, "metadata": "review"}
    candidates = {"blind": {"echo": "{{ input }}"}, "sees": {"echo": "{{ metadata.review }}"}}
    lab.configure(numbered(1, review={"queue": "bug"}), sources=source, candidates=candidates)
    warned = [line for line in lab.regua("run", "--dry-run").err.splitlines() if "label" in line]
    assert [line.split()[0] for line in warned] == ["sees"]
