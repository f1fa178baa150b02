"""One conversation, written as each tool would write it."""

import json

import pytest

from regua.common.errors import InputError
from regua.files.traces.messages import answered, asked

TIME, NANOS = "2026-09-13T15:00:00Z", "1789311600000000000"
CHAT = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Where is it?"}]
PARTS = [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in CHAT]
REPLY = {"choices": [{"message": {"role": "assistant", "content": "In Recife."}}]}


def otlp(attributes, span="A1", **more):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    ids = {"traceId": "AB12", "spanId": span, "startTimeUnixNano": NANOS}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [ids | {"attributes": listed} | more]}]}]}


def event(name, **attributes):
    return {"name": name, "attributes": attributes}


SAVED = {
    "new GenAI": [
        otlp(
            {
                "gen_ai.input.messages": json.dumps(PARTS),
                "gen_ai.output.messages": json.dumps([REPLY["choices"][0]["message"]]),
            }
        )
    ],
    "old GenAI": [
        otlp(
            {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Where is it?"}
            | {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "In Recife."}
        )
    ],
    "GenAI events": [
        otlp(
            {},
            events=[
                event("gen_ai.user.message", content="Where is it?"),
                event("gen_ai.choice", message="In Recife."),
            ],
        )
    ],
    "OpenInference": [otlp({"input.value": "Where is it?", "output.value": "In Recife."})],
    "litellm payload": [
        {"id": "ab12", "startTime": 1789311600.0, "messages": CHAT, "response": REPLY}
    ],
    "litellm spend log": [
        {"request_id": "ab12", "startTime": TIME, "messages": "{}", "response": json.dumps(REPLY)}
        | {"proxy_server_request": json.dumps({"model": "m", "messages": CHAT})}
    ],
    "langfuse bucket": [
        {
            "id": "o",
            "trace_id": "ab12",
            "type": "GENERATION",
            "start_time": "2026-09-13 15:00:00.000000",
        }
        | {"input": json.dumps(CHAT), "output": "In Recife."}
    ],
    "langfuse function": [
        {"id": "ab12", "timestamp": TIME, "output": {"answer": "In Recife."}}
        | {"input": {"args": [], "kwargs": {"question": "Where is it?", "k": 3}}}
    ],
}


def rows(lab, columns, **source):
    lab.configure(sources=[{"file": "rows.jsonl"} | source]).pull()
    return lab.sql(f"SELECT {columns} FROM feedback_text", heldout=True)


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_row(lab, name):
    format = name.split()[0] if name.startswith("l") else "otel"
    lab.write("rows.jsonl", SAVED[name])
    assert rows(lab, "feedback_id, time::VARCHAR, input, output", format=format) == [
        ("ab12", "2026-09-13 15:00:00", "Where is it?", "In Recife.")
    ]


def test_spans_on_separate_lines_join_and_only_a_humans_annotation_rates(lab):
    def note(number, kind, name, label):
        fields = {"annotator_kind": kind, "name": name, "label": label}
        return {f"annotations.{number}.annotation.{key}": value for key, value in fields.items()}

    documents = {"openinference.span.kind": "RETRIEVER", "input.value": "rewritten query"}
    documents |= {
        f"retrieval.documents.0.document.{key}": key for key in ("id", "content", "score")
    }
    root = {"input.value": "Where is it?", "user.tier": "gold"}
    root |= note(0, "LLM", "user_feedback", "up") | note(1, "HUMAN", "thumbs", "down")
    lab.write("rows.jsonl", [otlp(documents, "B2", parentSpanId="a1"), otlp(root), otlp(root)])
    assert rows(
        lab, "input, context, rating, metadata", format="otel", metadata="attributes.user.tier"
    ) == [
        (
            "Where is it?",
            '[{"id": "id", "content": "content"}]',
            "down",
            '{"attributes.user.tier": "gold"}',
        )
    ]


def test_a_buckets_scores_join_their_traces_when_they_arrive(lab):
    lab.write("rows.jsonl", SAVED["langfuse bucket"])
    header = "id,timestamp,trace_id,name,value,source,data_type,string_value\n"
    lab.write("scores/1.csv", f"{header}1,{TIME},ab12,stars,5,EVAL,NUMERIC,\n")
    source = {"format": "langfuse", "scores": "scores/*.csv", "scale": {"min": 1, "max": 5}}
    source |= {"fields": {"rating": "scores.stars"}}
    assert rows(lab, "rating", **source) == [(None,)]
    lab.write("scores/2.csv", f"{header}2,{TIME},ab12,stars,1,API,NUMERIC,\n")
    assert rows(lab, "rating", **source) == [("down",)]


def test_a_table_exported_from_langfuse_has_its_scores_as_columns(lab):
    lab.write(
        "t.csv", f'id,timestamp,input,output,thumbs\nt,{TIME},"""Where?""",Here,"[""down""]"\n'
    )
    source = {"file": "t.csv", "format": "langfuse", "fields": {"rating": "thumbs"}}
    assert rows(lab, "input, rating", **source) == [("Where?", "down")]


@pytest.mark.parametrize("format", ["otel", "langfuse", "litellm"])
def test_a_file_of_another_shape_names_the_format(lab, format):
    lab.write("rows.jsonl", [{"message": "hi"}])
    with pytest.raises(
        InputError, match=f'rows.jsonl:1: it does not have the shape of "format: {format}"'
    ):
        rows(lab, "input", format=format)


def test_unclear_arguments_are_not_guessed_at_and_a_json_answer_stays_whole():
    assert asked({"kwargs": {"user": "ana", "text": "hi"}}) == []
    for answer in ['{"queue": "bug"}', '{"answer": "2", "why": "sums"}', '{"role": "admin"}']:
        assert [message.text for message in answered(answer)] == [answer]


def logged(said="Where is it?", reply=REPLY, **more):
    messages = [{"role": "user", "content": said}]
    return {"id": "x", "startTime": TIME, "messages": messages, "response": reply} | more


def spans(asked, answered="In Recife."):
    given = {"gen_ai.input.messages": asked, "gen_ai.output.messages": answered}
    return otlp({key: json.dumps(value) for key, value in given.items()})


def with_image(url):
    parts = [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (logged("Where... (litellm_truncated skipped 9 chars) ...?"), "MAX_STRING_LENGTH_PROMPT"),
        (logged("redacted-by-litellm"), "input was hidden by LiteLLM's turn_off_message_logging"),
        (logged(reply={"text": "redacted-by-litellm"}), "output was hidden"),
        (otlp({"input.value": "__REDACTED__"}), "OPENINFERENCE_HIDE_INPUTS"),
        (spans(with_image("__REDACTED__")), "an image or a file without its data"),
    ],
)
def test_text_that_the_tool_hid_or_cut_is_a_reject_that_names_the_setting(lab, record, reason):
    lab.write("rows.jsonl", [record])
    with pytest.raises(InputError, match=reason):
        rows(lab, "input", format="litellm" if "id" in record else "otel")


def test_embeddings_and_health_checks_are_filtered(lab):
    calls = [logged(id="a", call_type="aembedding"), logged(id="b", call_type="acompletion")]
    calls += [logged(id="c", request_tags='["litellm-internal-health-check"]')]
    lab.write("rows.jsonl", calls)
    assert rows(lab, "feedback_id", format="litellm") == [("b",)]


def langchain(name, text):
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": {"content": text}}


CHOICES = [{"role": "assistant", "content": text} for text in ("In Recife.", "In Natal.")]
GENERATIONS = [[{"text": "In Recife.", "message": langchain("AIMessage", "In Recife.")}, {}]]


@pytest.mark.parametrize(
    "record",
    [
        spans(CHAT, CHOICES),
        spans({"messages": [[langchain("HumanMessage", "Where is it?")]]}, CHOICES[0]),
        spans(CHAT, {"generations": GENERATIONS}),
        spans(CHAT, langchain("AIMessageChunk", "In Recife.")),
        spans([{"role": "user", "content": '[{"type": "text", "text": "Where is it?"}]'}]),
    ],
)
def test_the_first_choice_and_langchains_messages_give_their_text(lab, record):
    lab.write("rows.jsonl", [record])
    assert rows(lab, "input, output", format="otel") == [("Where is it?", "In Recife.")]


def test_an_image_stays_in_the_input_though_the_root_logged_only_the_words(lab):
    chat = with_image("https://example.com/a.png")
    call = otlp({"gen_ai.input.messages": json.dumps(chat)}, "B2", parentSpanId="a1")
    lab.write("rows.jsonl", [otlp({"input.value": "What?"}), call])
    assert rows(lab, "input", format="otel") == [(json.dumps(chat),)]
