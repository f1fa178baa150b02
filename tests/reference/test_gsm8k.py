import json

KNOWN = {
    "6b_finetuning": 286,
    "6b_verification": 515,
    "175b_finetuning": 458,
    "175b_verification": 742,
}


def test_it_runs_unedited_and_agrees_with_every_published_flag(lab):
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
