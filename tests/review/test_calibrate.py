import pytest

from regua.app.review import Pick, Reviewer, ReviewInput
from tests.review.steps import queue_of
from tests.support.judges import judge, material, verdict
from tests.support.lab import numbered, sentence

LABELS = {"file": "labels.jsonl"}


def labelled(lab, good, bad):
    kinds = [("good", "pass")] * good + [("bad", "fail")] * bad
    rows = [
        {"input": sentence(n), "output": f"{kind} {n}", "label": x}
        for n, (kind, x) in enumerate(kinds)
    ]
    lab.write("labels.jsonl", rows)


def calibrate(lab):
    return lab.regua("calibrate", "demo", "j", "--json").json


def gate(lab, expect):
    lab.evaluate()
    return lab.regua("gate", "demo", "live", expect=expect).text


@pytest.fixture
def shop(lab, server):
    rows = numbered(32, output="good") + numbered(8, 32, output="bad")
    lab.configure(rows, candidates={"live": {"recorded": "production"}}, gate={"floor": 0.5})
    return lab.configure(checks={"j": judge(server, labels=LABELS)})


@pytest.mark.service
def test_a_judge_that_approves_everything_is_refused_despite_its_agreement(shop, server):
    server.reply = lambda _: verdict(True)
    assert "has not been calibrated" in gate(shop, 3)
    labelled(shop, 180, 20)
    found = calibrate(shop)
    assert [found[key] for key in ("tp", "fn", "fp", "tn", "kappa", "trusted")] == [
        180,
        0,
        20,
        0,
        0,
        False,
    ]
    assert "it catches 0.0% of bad answers" in gate(shop, 3)
    assert shop.sql("SELECT corrected_rate FROM results") == [(None,)]


@pytest.mark.service
def test_a_judge_decides_only_while_its_calibration_is_current(shop, server):
    wrong = {f"good {n}" for n in range(5)} | {f"bad {n}" for n in range(50, 60)}
    server.reply = lambda r: verdict(
        ("good" in material(r)["answer"]) != (material(r)["answer"] in wrong)
    )
    labelled(shop.configure(calibration={"min_labels": 30}), 50, 19)
    calibrate(shop)
    assert "19 labels of bad answers" in gate(shop, 3)
    assert "That rests on the judge" in gate(shop.configure(gate={"floor": 0.99}), 3)

    labelled(shop, 50, 50)
    shown = shop.regua("calibrate", "demo", "j").out
    assert "It clears the suite's bar" in shown
    assert max(map(len, shown.splitlines())) <= 100
    gate(shop, 1)
    gate(shop.configure(gate={"floor": 0.5}), 0)
    corrected = """SELECT corrected_rate FROM results
                   UNION SELECT corrected_rate FROM slices WHERE value = 'j'"""
    assert shop.column(corrected) == [pytest.approx(0.857143)]
    assert shop.column("SELECT trusted FROM calibrations ORDER BY calibrated_at") == [False, True]

    check = shop.settings["checks"]["j"]
    gate(shop.configure(checks={"j": check | {"weight": 2}}), 0)
    for edit in ({"criterion": "It is fine."}, {"judge": server.model("other")}):
        assert "edited since it was calibrated" in gate(
            shop.configure(checks={"j": check | edit}), 3
        )


def test_its_own_examples_are_left_out_and_errors_count_against_it(shop, server):
    labelled(shop, 21, 20)
    server.reply = lambda r: verdict(True) if "good" in material(r, -1).get("answer", "") else "hm"
    shot = {"input": sentence(0), "output": "Good 0", "verdict": "pass"}
    found = calibrate(shop.configure(checks={"j": judge(server, labels=LABELS, examples=[shot])}))
    assert [found[key] for key in ("n_examples", "tp", "errors", "trusted")] == [1, 20, 20, False]


def test_any_check_can_be_calibrated_against_several_labellers(lab):
    lab.configure(
        numbered(3),
        checks={"j": {"type": "equals", "value": "{{ expected }}", "labels": {"file": "l.csv"}}},
    )
    lab.build()
    votes = [
        (0, "yes", "Pass", "sim"),
        (1, "Yes!", "YES", "1"),
        (2, "no", "fail", "não"),
        (2, "hm", "pass", "fail"),
    ]
    rows = [
        f"{sentence(n)};{output};{label};{who}"
        for n, output, *labels in votes
        for who, label in zip("ab", labels, strict=True)
    ]
    lab.write("l.csv", "\n".join(["Labels of May", "Input;Output;Label;Labeller", *rows]))
    found = calibrate(lab)
    assert [found[key] for key in ("tp", "fn", "fp", "tn", "n_tied", "labeller_kappa")] == [
        1,
        1,
        0,
        1,
        1,
        0.5,
    ]
    assert [(row["place"], row["output"]) for row in found["disagreements"]] == [
        ("l.csv:5", "Yes!")
    ]
    lab.write("l.csv", "input,output,label\nq,a,maybe\n")
    assert "l.csv:2: a label must be" in lab.regua("calibrate", "demo", "j", expect=2).err


@pytest.mark.service
def test_half_is_held_back_and_tuning_on_the_rest_cannot_certify_a_judge(shop, server):
    learnt = set()

    def reply(request):
        answer = material(request)["answer"]
        return verdict(answer not in learnt, f"I read {answer}")

    server.reply = reply
    labelled(shop.configure(calibration={"min_labels": 5}), 20, 20)
    first = calibrate(shop)
    assert first["n_good"] + first["n_bad"] + first["n_tuning"] == 40
    assert (len(first["disagreements"]), first["since_previous"]) == (20 - first["fp"], None)
    assert {one["reason"] == f"I read {one['output']}" for one in first["disagreements"]} == {True}

    learnt |= {one["output"] for one in first["disagreements"]}
    shop.configure(checks={"j": shop.settings["checks"]["j"] | {"criterion": "Not those."}})
    second = calibrate(shop)
    assert (second["disagreements"], second["trusted"], second["tn"]) == ([], False, 0)
    change = second["since_previous"]
    assert (change["edited"], change["fixed"], change["broken"]) == (["criterion"], len(learnt), 0)
    shown = shop.regua("calibrate", "demo", "j").text
    assert "held-back labels" in shown
    assert "Nothing has changed" in shown

    examples = [{"output": output, "verdict": "fail"} for output in sorted(learnt)]
    server.reply = lambda _: verdict(True)
    shop.configure(checks={"j": shop.settings["checks"]["j"] | {"examples": examples}})
    assert calibrate(shop)["disagreements"] == []
    assert calibrate(shop.configure(calibration={"min_labels": 15}))["disagreements"] == []


@pytest.mark.parametrize(
    ("is_wrong", "why"),
    [
        (lambda n: n % 5 < 2, "the judge is below the bar"),
        (
            lambda n: n % 7 == 0,
            "the judge passed 100.0% here, and by its calibration it would pass",
        ),
    ],
)
@pytest.mark.service
def test_no_corrected_rate_is_given_against_the_calibration(lab, server, is_wrong, why):
    def reply(request):
        kind, _, n = material(request)["answer"].partition(" ")
        return verdict(not n or (kind == "good") != is_wrong(int(n)))

    server.reply = reply
    lab.configure(checks={"j": judge(server, labels=LABELS)})
    lab.configure(numbered(150, output="good"), candidates={"live": {"recorded": "production"}})
    labelled(lab.configure(calibration={"min_labels": 40}), 70, 42)
    calibrate(lab)
    result = lab.evaluate()
    assert (result["pass_rate"], result["corrected_rate"]) == (1, None)
    assert why in result["not_corrected"]


@pytest.mark.service
def test_answers_that_the_queue_chose_for_failing_cannot_certify_a_judge(shop, server):
    server.reply = lambda request: verdict(material(request)["answer"] == "good")
    shop.configure(checks={"j": judge(server)}).evaluate()
    reviewer, chosen = Reviewer(shop.store, shop.suite), queue_of(shop, "failures")
    drawn = queue_of(shop, "sample")
    assert chosen
    assert len(drawn) == 20
    for entry in (*chosen, *drawn):
        item = reviewer.next(None, entry.pick).item
        said = ReviewInput("pass" if item.output == "good" else "fail")
        reviewer.record(Pick(item.case_id, item.answer_ref), said, None)
    found = calibrate(shop)
    assert (found["n_picked"], found["n_good"] + found["n_bad"]) == (len(chosen), 20)
