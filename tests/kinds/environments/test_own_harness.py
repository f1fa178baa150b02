import subprocess

import pytest

from regua.common.errors import InputError
from tests.support.judges import judge, material, verdict
from tests.support.lab import counts, numbered, sentence
from tests.support.needs import wait_until
from tests.support.server import Reply

AGENTS = """
import pathlib, time
HERE = pathlib.Path(__file__).parent

def careful(case, env):
    env.pay(1)["balance"] = 0
    time.sleep(0.01)
    env.call("pay", '{"amount": 2}')
    return "Paid."

def liar(case, env):
    env.pay(amount=9)
    return {"output": "Paid.", "outcome": {"balance": 7}, "transcript": []}

def swallows(case, env):
    for amount in case.context.get("tries", [0] * 99):
        try:
            env.pay(amount)
        except Exception:
            pass
    return "Paid."

def slow_once(case, env):
    env.pay(3)
    if case.input.startswith("1 ") and not (HERE / "slept").exists():
        (HERE / "slept").touch()
        time.sleep(120 if (HERE / "hang").exists() else 1)
        env.pay(1)
"""


def agent(bank, name, **settings):
    bank.write("agents.py", AGENTS)
    return bank.configure(
        candidates={name: {"python": f"agents.py:{name}", "version": "1"} | settings}
    )


def test_trials_share_nothing_at_any_concurrency(bank):
    agent(bank, "careful", concurrency=32).configure(
        numbered(16, context={"balance": 10}), trials=4
    )
    assert counts(bank.evaluate()) == (64, 0, 0, 0)
    assert sorted(bank.log()) == ["close"] * 64 + ["open"] * 64


def test_an_agent_cannot_report_its_own_outcome_or_hide_a_call(bank):
    never = {"type": "tool", "name": "pay", "arguments": {"amount": 9}, "not": True}
    agent(bank, "liar").configure(checks=bank.settings["checks"] | {"never": never}).evaluate()
    assert bank.column("SELECT reason FROM scores ORDER BY check_name") == [
        'it called pay with {"amount": 9}',
        "outcome.balance: expected 7, got 1",
    ]


def test_it_cannot_swallow_a_crash_or_its_step_limit(bank):
    rows = numbered(1, context={"balance": 7}) + numbered(
        1, 1, context={"balance": 7, "tries": [666]}
    )
    assert counts(agent(bank, "swallows").configure(rows).evaluate()) == (0, 1, 1, 0)


def test_after_a_timeout_the_whole_trial_starts_again(bank):
    agent(bank, "slow_once", timeout=0.5).configure(numbered(1, 1, context={"balance": 10}))
    assert (bank.evaluate()["passed"], bank.log()) == (1, ["open", "close"] * 2)


@pytest.mark.service
def test_a_killed_trial_starts_again_and_finished_ones_are_kept(bank):
    agent(bank, "slow_once").configure(numbered(6, context={"balance": 10})).write("hang", "")
    with bank.start("run", stderr=subprocess.DEVNULL) as process:
        try:
            wait_until((bank.folder / "slept").exists)
        finally:
            process.kill()
    finished = bank.log().count("close")
    result = bank.evaluate()
    assert (finished > 0, result["passed"], result["calls"]) == (True, 6, 6 - finished)


@pytest.mark.service
def test_a_case_with_no_starting_state_waits_and_an_edit_to_the_environment_asks_again(bank):
    agent(bank, "careful").configure(
        numbered(1, context={"balance": 10}) + numbered(1, 1)
    ).evaluate()
    assert bank.sql("SELECT input, reason FROM awaiting_review") == [
        (sentence(1), "it has no starting state")
    ]
    bank.write(
        "bank.py", (bank.folder / "bank.py").read_text().replace("-= amount", "-= 2 * amount")
    )
    bank.configure(gate={"floor": 0.1})
    assert "has been edited" in bank.regua("gate", "demo", "careful", expect=3).text
    assert bank.evaluate()["failed"] == 1
    bank.write("bank.py", (bank.folder / "bank.py").read_text().replace("amount: int", "amount"))
    with pytest.raises(InputError, match="tool pay needs a type for amount"):
        bank.evaluate()


def test_a_service_gets_the_conversation_and_supplies_its_own_transcript_and_outcome(bank, server):
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "pay", "arguments": "{}"}}]}
    faults = iter([None, Reply(status=503)])

    def reply(request):
        if "model" in request.body:
            return verdict('"pay"' in material(request)["transcript"])
        state = {"balance": 10 - len(request.body["chat"])}
        return next(faults, None) or Reply({"text": "ok", "steps": [call], "state": state})

    server.reply = reply
    body = {"id": "{{ trial_id }}", "chat": "{{ messages }}"}
    app = {
        "http": server.url,
        "body": body,
        "output": "text",
        "transcript": "steps",
        "outcome": "state",
    }
    checks = {
        "twice": {"type": "tool", "name": "pay", "max_calls": 1},
        "j": judge(server, sees="transcript"),
    }
    bank.configure([{"input": "hi", "context": {"then": ["pay"]}}], user={"turns": "context.then"})
    bank.configure(candidates={"app": app}, checks=bank.settings["checks"] | checks).evaluate()
    sent = [request.body for request in server.requests[:4]]
    assert [[m["content"] for m in body["chat"]] for body in sent] == [
        ["hi"],
        ["hi", "ok", "pay"],
    ] * 2
    assert sent[0]["id"] == sent[1]["id"] != sent[2]["id"] == sent[3]["id"]
    assert dict(bank.sql("SELECT check_name, status FROM scores")) == {
        "paid": "pass",
        "twice": "fail",
        "j": "pass",
    }


@pytest.mark.parametrize(("transcript", "status"), [(None, "skipped"), ("it called pay", "error")])
def test_an_unseen_transcript_never_passes_a_must_not(lab, transcript, status):
    lab.write("a.jsonl", numbered(1, output="ok", transcript=transcript))
    lab.configure(numbered(1), candidates={"r": {"recorded": "a.jsonl"}})
    lab.configure(checks={"never": {"type": "tool", "name": "pay", "not": True}}).evaluate()
    assert lab.column("SELECT status FROM scores") == [status]


def test_the_sqlite_environment_undoes_a_refused_call(lab):
    lab.write(
        "seed.sql", "CREATE TABLE t (id INTEGER PRIMARY KEY, tags); INSERT INTO t VALUES (1, NULL)"
    )
    lab.write(
        "tools.py",
        """
        from os.path import join
        def add(db, ids: list[int]):
            db.executemany("INSERT INTO t VALUES (?, NULL)", [[n] for n in ids])
        """,
    )
    lab.write(
        "agent.py",
        """
        from regua import ToolError
        def act(case, env):
            env.add([3])
            try:
                env.add([4, 1])
            except ToolError as error:
                return f"{len(env.tools)} {error}"
        """,
    )
    lab.configure(numbered(1, context={"t": [{"id": 2, "tags": ["a"]}]}), trials=2)
    lab.configure(environment={"sqlite": "seed.sql", "tools": "tools.py", "state": "context"})
    lab.configure(candidates={"a": {"python": "agent.py:act"}}).evaluate()
    query = "SELECT output, outcome ->> '$.t[*].id' FROM responses"
    assert lab.sql(query) == [("1 UNIQUE constraint failed: t.id", ["1", "2", "3"])] * 2
