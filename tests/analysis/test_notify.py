import pytest

from regua.app.alerts import report

WORKFLOW = "/workflows/0a1b/triggers/manual/paths/invoke?api-version=1&sig=x"


def sent(lab, server, path):
    suite = lab.configure(notify={"webhook": server.url + path}).suite
    report(lab.store, suite, "gate", "new", "a_b_c <fails>", lab.notes)
    [request] = server.requests
    return request.body


@pytest.mark.parametrize("path", [WORKFLOW, f"/powerautomate/automations/direct{WORKFLOW}"])
def test_a_teams_workflow_gets_an_adaptive_card_with_the_text_as_it_is(lab, server, path):
    body = sent(lab, server, path)
    [attachment] = body["attachments"]
    assert (body["type"], body["event"]) == ("message", "gate")
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["type"] == "AdaptiveCard"
    [block] = attachment["content"]["body"]
    assert block["inlines"] == [{"type": "TextRun", "text": "Regua, demo: a_b_c <fails>"}]


@pytest.mark.parametrize("path", ["/services/T0/B0/x", "/workflows/T0/A0/1/x", "/triggers/T0/1/x"])
def test_slack_gets_no_card(lab, server, path):
    text = "Regua, demo: a_b_c &lt;fails&gt;"
    assert sent(lab, server, path) == {"text": text, "suite": "demo", "event": "gate"}
