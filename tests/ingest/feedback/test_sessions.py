import json

from tests.support.lab import day

SOURCE = {"file": "*.jsonl", "unit": "session", "fields": {"session": "chat"}}


def turn(chat, days_ago, input, output, **fields):
    return {"chat": chat, "time": day(days_ago), "input": input, "output": output, **fields}


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def test_turns_in_several_files_and_days_become_one_case(lab):
    lab.write("a.jsonl", [turn("s", 3, "hi", "hello", rating="down"), turn(None, 3, "alone", "ok")])
    assert set(lab.configure(sources=[SOURCE]).cases()) == {"hi", "alone"}
    lab.write("b.jsonl", [turn("s", 1, "refund", "done", rating="up", expected="refuse")])
    cases = lab.cases()
    whole = cases[json.dumps(said("hi", "hello", "refund"))]
    assert (len(cases), whole["rating"], whole["expected"]) == (2, "down", "refuse")
    assert lab.sql("SELECT day, output FROM feedback_text WHERE feedback_id = 's'", True) == [
        (day(1), "done")
    ]


def test_turns_logged_with_their_history_are_not_doubled(lab):
    rows = [turn("s", 3, "a", "b"), turn("s", 2, said("a", "b", "c"), "d")]
    lab.write("a.jsonl", [*rows, turn("s", 1, said("a", "b", "c", "d", "a"), "e")])
    assert list(lab.configure(sources=[SOURCE]).cases()) == [
        json.dumps(said("a", "b", "c", "d", "a"))
    ]


def test_where_picks_whole_sessions_and_every_row_is_accounted_for(lab):
    rows = [
        turn("s", 2, "hi", "?"),
        turn("s", 1, "help", "no", rating="down"),
        turn("t", 1, "x", "y"),
    ]
    lab.write("a.jsonl", [*rows, {"chat": "u", "input": "y", "time": "soon"}])
    lab.configure(sources=[SOURCE | {"where": "rating == 'down'", "max_rejects": 0.5}])
    assert lab.pull().counts() == {"read": 3, "kept": 1, "repeats": 0, "filtered": 1, "rejects": 1}
    assert list(lab.cases()) == [json.dumps(said("hi", "?", "help"))]
    assert lab.column("SELECT location FROM rejects") == ["a.jsonl:4"]


def test_turns_that_end_in_their_reply_join_without_its_reasoning(lab):
    thought = {"from": "gpt", "value": "b", "reasoning_content": "hm"}
    rows = [turn("s", 2, [{"from": "human", "value": "a"}, thought], None)]
    lab.write("a.jsonl", [*rows, turn("s", 1, said("c", "d"), None)])
    assert list(lab.configure(sources=[SOURCE]).pull().texts.rows(["input", "output"])) == [
        {"input": json.dumps(said("a", "b", "c")), "output": "d"}
    ]
