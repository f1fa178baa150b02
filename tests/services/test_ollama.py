import pytest

from tests.support.needs import REPOSITORY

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


def test_as_a_judge_its_every_reply_is_a_typed_verdict_or_a_counted_error(lab, ollama):
    lab.adopt(REPOSITORY / "datasets" / "support")
    model = ollama | {"params": {"max_tokens": 60, "temperature": 0}, "concurrency": 2}
    polite = lab.settings["checks"]["polite"] | {"judge": model}
    lab.configure(start="2026-11-02", max_cases=12, checks={"polite": polite})
    found = lab.regua("calibrate", "support", "polite", "--json").json
    verdicts = sum(found[cell] for cell in ("tp", "fn", "fp", "tn"))
    assert (verdicts > 0, verdicts + found["errors"]) == (True, 48)

    result = lab.evaluate("hasty")
    assert result["passed"] + result["failed"] + result["errored"] == result["n_trials"]
    reasons = lab.column("SELECT reason FROM scores WHERE status = 'error'")
    assert all(reason.startswith("no usable reply in 3 attempts") for reason in reasons)
