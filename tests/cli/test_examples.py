import pytest

from regua.analysis.proofs.prove import prove
from tests.support.judges import material, verdict
from tests.support.needs import REPOSITORY


@pytest.mark.service
def test_the_support_example_catches_five_failure_modes_and_a_named_judge_joins(
    lab, server, monkeypatch
):
    lab.adopt(REPOSITORY / "datasets" / "support")
    assert [lab.evaluate(name)["unresolved"] for name in ("careful", "hasty")] == [0, 0]
    failing = (
        "SELECT candidate, count(*) FROM slices WHERE dimension = 'failure_mode' AND failed > 0"
    )
    assert lab.sql(f"{failing} GROUP BY ALL") == [("hasty", 5)]
    proof = prove(lab.store, lab.suite, lab.notes)
    assert (proof.holds, proof.warnings) == (True, [])
    assert "JUDGE_MODEL is not set" in lab.regua("gate", "support", "hasty", expect=1).text

    for name, value in {
        "JUDGE_MODEL": "openai/j",
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
    }.items():
        monkeypatch.setenv(name, value)
    server.reply = lambda request: verdict("POL" in material(request)["answer"].split(". ")[0])
    found = lab.regua("calibrate", "support", "polite", "--json").json
    assert (found["n_good"], found["n_bad"], found["tn"]) == (24, 24, 24)
    assert lab.evaluate("careful")["calls"] > 0


@pytest.mark.service
def test_the_refunds_example_catches_the_liar_but_only_by_the_outcome(lab):
    lab.adopt(REPOSITORY / "datasets" / "refunds")
    honest, liar = lab.evaluate("by_the_book"), lab.evaluate("liar")
    assert (honest["pass_rate"], liar["failed"], liar["unresolved"]) == (1, 18, 0)
    caught = """SELECT DISTINCT output, check_name FROM scores
                JOIN responses USING (run_id, case_id, trial) WHERE status = 'fail'"""
    assert lab.sql(caught) == [("Your refund is sent.", "right_outcome")]
    assert "pass^2" in lab.regua("gate", "refunds", "liar", expect=1).text
    assert prove(lab.store, lab.suite, lab.notes).holds

    words = {"type": "equals", "value": "{{ expected.reply }}"}
    checks = {"said": words, "looked_first": lab.settings["checks"]["looked_first"]}
    proof = prove(lab.store, lab.configure(start="2026-11-02", checks=checks).suite, lab.notes)
    assert [len(row["passed_without_acting"]) for row in proof.trivial] == [0, 21]
    assert not proof.holds
