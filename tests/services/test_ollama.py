import pytest

pytestmark = pytest.mark.service


def test_a_real_model_is_evaluated_on_a_sample_of_banking77(lab, ollama):
    prompt = "Name the intent of this bank query in one word.\n{{ input }}"
    model = ollama | {"prompt": prompt, "params": {"max_tokens": 12}, "concurrency": 2, "price": 0}
    lab.adopt("banking77").configure(
        start="2026-12-01", max_cases=40, budget={"usd": 1}, candidates={"smol": model}
    )
    [result] = lab.regua("run", "--json").json["results"]
    assert result["passed"] + result["failed"] == result["calls"] == result["n_cases"] > 20
    assert result["cost_usd"] == 0
    answers = lab.sql("SELECT output, input_tokens, output_tokens FROM responses")
    assert len({output for output, _, _ in answers}) > 5
    assert all(asked > 10 and 0 < answered <= 12 for _, asked, answered in answers)
    assert lab.regua("run", "--json").json["results"][0]["calls"] == 0
