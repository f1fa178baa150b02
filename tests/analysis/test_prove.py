from regua.analysis.proofs.prove import prove
from tests.support.lab import EQUALS, numbered


def proof(lab, rows, **settings):
    lab.configure(rows, **settings).build()
    return prove(lab.store, lab.suite, lab.notes)


MIXED = numbered(6) + numbered(4, 6, expected="no")


def test_a_sound_suite_holds_and_trivial_candidates_are_scored(lab):
    found = lab.configure(MIXED, checks=EQUALS).regua("prove", "demo", "--json").json
    assert found["checks"][0]["failed_on"] == ["empty", "truncated", "another case's answer"]
    rates = {row["candidate"]: row["pass_rate"] for row in found["trivial"]}
    assert (rates, found["warnings"]) == ({"empty": 0, "echo": 0, "commonest label": 0.6}, [])
    assert lab.sql("SELECT check_name, holds FROM proofs") == [("right", True)]

    lab.configure(checks=EQUALS | {"always": {"type": "expr", "value": "true"}})
    assert "always was never seen to fail" in lab.regua("prove", "demo", expect=1).text


def test_a_reference_that_a_check_rejects_is_listed(lab):
    found = proof(lab, MIXED, checks={"long": {"type": "regex", "value": "^...$"}})
    assert (found.holds, len(found.rejected_references)) == (False, 4)
    assert proof(lab, MIXED, reference="{{ expected.ljust(3, '!') }}").holds


def test_every_example_must_go_red_and_an_error_is_not_red(lab):
    cited = {"type": "expr", "value": "output in context", "when": "context"}
    examples = [{"output": "b", "context": ["a"]}, {"output": "a", "context": ["a"]}]
    crashes = {"type": "expr", "value": "1 / (output | length) > 0"}
    found = proof(lab, MIXED, checks={"cited": cited | {"fails_on": examples}, "crashes": crashes})
    assert [(check.failed_on, check.missed) for check in found.checks] == [
        (["fails_on 1"], ["fails_on 2"]),
        ([], []),
    ]


def test_one_sided_suites_are_warned_of(lab):
    assert (
        "100% of the cases have the same answer"
        in proof(lab, numbered(9), checks=EQUALS).warnings[0]
    )
    polite = {"type": "contains", "value": "idiot", "not": True, "fails_on": "you idiot"}
    found = proof(lab, MIXED, checks={"polite": polite})
    assert found.holds
    assert "“empty” passes 100%" in found.warnings[0]
