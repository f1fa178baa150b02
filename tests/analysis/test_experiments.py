import pytest

from regua.analysis.live import with_live_result
from regua.common.errors import InputError
from tests.support.lab import EQUALS, number_of, numbered
from tests.support.server import completion


@pytest.mark.service
def test_an_experiment_from_hypothesis_to_live_test(lab, server):
    def reply(request):
        is_new = request.body["model"] == "new"
        return completion(
            "yes" if is_new or number_of(request.prompt) >= 9 else "no", usage=(10, 30 * is_new)
        )

    def experiment(verb, *arguments, expect=0):
        return lab.regua("experiment", verb, "demo", "think", *arguments, expect=expect)

    server.reply = reply
    models = {name: server.model(name, price={"call": 0.01}) for name in ("old", "new")}
    lab.configure(numbered(20), sources=[{"file": "rows.jsonl", "split": "heldout"}])
    lab.configure(candidates=models, baseline="old", checks=EQUALS)
    experiment("add", "--candidate", "new", "--hypothesis", "Thinking helps")
    assert (
        "already has" in experiment("add", "--candidate", "new", "--hypothesis", "x", expect=2).err
    )
    assert "no complete measurement" in experiment("keep", "--reason", "I like it", expect=2).err
    lab.configure(candidates=models | {"new": models["new"] | {"params": {"seed": 1}}})
    assert "has been edited" in experiment("measure", expect=2).err

    lab.configure(candidates=models)
    entry = experiment("measure", "--json").json
    figures = ("diff", "z", "tokens_spent", "usd_spent", "usd_per_point", "extra_tokens")
    assert [entry[name] for name in figures] == pytest.approx([0.45, 3, 1000, 0.4, 0.4 / 45, 30])
    assert lab.sql("SELECT count(DISTINCT look), min(reason) FROM heldout_log") == [
        (1, "experiment think")
    ]

    counts = lab.write(
        "ab.csv", "Test of May\nArm;N;Successes\ncontrol;5.000;2.000\nNew;5.000;1.990\n"
    )
    assert "did not show up online" in experiment("live", counts).out
    experiment("kill", "--reason", "no live gain")
    assert "killed already" in experiment("keep", "--reason", "after all", expect=2).err
    assert lab.sql("SELECT status, gain_missing_online, live_n FROM experiments") == [
        ("killed", True, 10_000)
    ]
    assert len(lab.sql("FROM history.experiments")) == 4
    assert "no gain" in lab.regua("experiment", "list").out

    lab.configure(candidates={"old": models["old"], "renamed": models["new"]})
    assert "killed on" in (said := lab.regua("run", "--heldout", "--dry-run").text)
    assert "at +45.0 points: no live gain" in said


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("old,10,5\nother,10,5", "ab.csv:3: arm must be old or new"),
        ("old,10,5\nnew,10,11", "more successes than n"),
        ("old,10,0.5\nnew,10,5", "successes must be a whole number"),
        ("old,10,5", "no counts for new"),
    ],
)
def test_counts_that_cannot_be_right_are_refused(lab, rows, message):
    with pytest.raises(InputError, match=message):
        with_live_result(
            {"baseline": "old", "candidate": "new"}, lab.write("ab.csv", f"arm,n,successes\n{rows}")
        )
