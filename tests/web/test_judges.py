import pytest

from tests.review.steps import complaint, queued, review
from tests.support.judges import judge, material, verdict
from tests.support.lab import numbered, sentence
from tests.web.shop import client_of, words

HOME = "/suites/demo/"


@pytest.mark.service
def test_reviews_are_taken_blind_and_calibrate_the_judge(lab, server):
    outputs = ["good"] * 4 + ["bad"] * 3 + ["good"]
    rows = [complaint(sentence(n), output=output) for n, output in enumerate(outputs)]
    lab.configure(rows, candidates={"live": {"recorded": "production"}})
    lab.configure(checks={"j": judge(server, failure_mode="too_curt")})
    lab.configure(calibration={"min_labels": 3})
    server.reply = lambda r: verdict(material(r)["answer"] == "good", "JUDGE SAYS")
    lab.evaluate()
    client, items = client_of(lab), queued(lab)
    assert words(client.get(HOME)).count("it has not been calibrated") == 1
    assert "JUDGE SAYS" not in client.get(f"{HOME}review").text
    trace = client.get(f"{HOME}cases/{items[sentence(4)][1].case_id}").text
    assert "JUDGE SAYS" in trace
    assert "Review this answer" not in trace

    modes = [None] * 4 + ["", "Too curt", "too_curt", "wrong_order"]
    for n, mode in enumerate(modes):
        said = "pass" if mode is None else "fail"
        review(lab, items[sentence(n)][1], said, failure_mode=mode or "")
    found = lab.regua("calibrate", "demo", "j", "--json").json
    assert [found[key] for key in ("tp", "fn", "fp", "tn", "trusted")] == [4, 0, 0, 3, True]

    lab.configure(rows + numbered(2, 50, output="bad")).evaluate()
    page = words(client.get(HOME))
    assert "It passes 100.0% of 4 good answers, and catches 100.0% of 3 bad ones" in page
    assert "judge-corrected 50.0%" in page
    assert "not trusted" not in page
