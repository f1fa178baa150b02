import json

import pytest

KNOWN = {
    "6b_finetuning": 286,
    "6b_verification": 515,
    "175b_finetuning": 458,
    "175b_verification": 742,
}


@pytest.mark.service
def test_unedited_it_gives_every_published_flag_and_the_known_comparison(lab):
    results = lab.adopt("gsm8k").regua("run", "--json").json["results"]
    assert {result["candidate"]: result["passed"] for result in results} == KNOWN
    assert {result["n_trials"] for result in results} == {1319}

    lines = (lab.folder / "example_model_solutions.jsonl").read_text().splitlines()
    flags = {
        (row["question"], name, row[name]["is_correct"])
        for row in map(json.loads, lines)
        for name in KNOWN
    }
    ours = "SELECT input, candidate, status = 'pass' FROM scores JOIN latest_cases USING (case_id)"
    assert set(lab.sql(ours)) == flags

    compared = lab.regua("compare", "gsm8k", "6b_verification", "175b_finetuning", "--json").json
    assert (compared["n"], compared["fixed"], compared["broken"]) == (1319, 152, 209)
    figures = [compared[name] for name in ("diff", "ci_low", "ci_high", "p_value")]
    assert figures == pytest.approx([-0.043, -0.071, -0.015, 0.003], abs=6e-4)
    lab.regua("gate", "gsm8k", "175b_finetuning", expect=1)
    lab.regua("gate", "gsm8k", "175b_verification", expect=0)
