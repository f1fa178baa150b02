import re

import pytest

from regua.web.access import TOKEN
from tests.support.lab import sentence
from tests.web.shop import client_of, form_of, stock, words

REVIEW, HELDOUT = "/suites/demo/review", "/suites/demo/heldout"
KEY = "a token of good length"


@pytest.fixture
def client(lab):
    stock(lab).build()
    return client_of(lab)


def test_a_refusal_and_an_undo_both_keep_what_was_typed_and_a_repeat_counts_once(lab, client):
    form = form_of(client.get(REVIEW), verdict="fail", note="see the invoice")
    refused = client.post(REVIEW, data=form)
    assert (refused.status_code, 'value="see the invoice"' in refused.text) == (422, True)
    for _ in range(2):
        after = client.post(REVIEW, data=form | {"expected": "a\r\nb"}, follow_redirects=True)
    assert sentence(10) not in after.text
    assert lab.column("SELECT expected FROM labels") == ["a\nb"]
    [review_id] = re.findall(r'name="undo" value="(\w+)"', after.text)
    back = client.post(REVIEW, data={"undo": review_id}, follow_redirects=True).text
    assert sentence(10) in back
    assert 'value="see the invoice"' in back


def test_a_verdict_on_an_answer_that_has_since_changed_is_refused(lab, client):
    form = form_of(client.get(REVIEW), verdict="pass", note="my words")
    rows = (lab.folder / "rows.jsonl").read_text()
    lab.write("rows.jsonl", rows.replace("logged", "edited"))
    lab.build()
    assert re.search("has changed or gone.*my words", words(client.post(REVIEW, data=form)))
    assert lab.sql("FROM reviews") == []


def test_held_out_labelling_is_logged_budgeted_and_shows_no_answer(lab, client):
    lab.configure(heldout_budget={"looks": 1})
    assert "SECRET" not in client.get(HELDOUT).text
    page = client.post(HELDOUT, data={"action": "begin"}, follow_redirects=True)
    assert sentence(22) in page.text
    assert "SECRET answer" not in page.text
    form = form_of(page, verdict="pass", expected="SECRET too", failure_mode="SECRET too")
    assert client.post(REVIEW, data=form).status_code == 422
    assert client.post(HELDOUT, data=form).status_code == 303
    assert lab.cases()[f"{sentence(22)} SECRET"]["expected"] == "SECRET too"
    assert "SECRET" not in lab.stored_text(heldout=False)

    client.post(HELDOUT, data={"action": "end"})
    assert "sitting has ended" in client.post(HELDOUT, data=form).text
    assert "give a reason" in client.post(HELDOUT, data={"action": "begin"}).text
    client.post(HELDOUT, data={"action": "begin", "reason": "backlog"})
    assert lab.sql("SELECT action, reason FROM heldout_log ORDER BY looked_at") == [
        ("label", None),
        ("label", "backlog"),
    ]


def test_foreign_hosts_and_origins_are_refused(lab, client):
    form = form_of(client.get(REVIEW), verdict="pass")
    for headers in (
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.example:7340", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post(REVIEW, data=form, headers=headers).status_code == 403, headers
    assert client.get(REVIEW, headers={"Host": "rebound.example"}).status_code == 403
    assert client.post(REVIEW, data=form | {"note": "x" * 600_000}).status_code == 413
    assert lab.sql("FROM reviews") == []
    ours = {"Host": "[::1]:7340", "Origin": "http://[::1]:7340"}
    assert client.post(REVIEW, data=form, headers=ours).status_code == 303


def test_with_a_token_a_reviewer_signs_in_by_name(lab, client):
    form, client = form_of(client.get(REVIEW), verdict="pass"), client_of(lab, token=KEY)
    assert client.get(REVIEW).status_code == client.post(REVIEW, data=form).status_code == 401
    asked = {"name": "Ana", "then": "//other.example"}
    assert client.post("/sign-in", data=asked | {"token": "é"}).status_code == 401
    assert client.post("/sign-in", data=asked | {"token": KEY}).location == "/"
    client.post(REVIEW, data=form, headers={"X-User": "Mallory"})
    assert lab.column("SELECT decided_by FROM reviews") == ["Ana"]


def test_a_proxy_names_the_reviewer_only_with_the_token(lab, client):
    form = form_of(client.get(REVIEW), verdict="pass")
    client = client_of(lab, token=KEY, user_header="X-User")
    named, proven = (
        {"X-User": "João".encode().decode("latin-1")},
        {"Authorization": f"Bearer {KEY}"},
    )
    codes = [client.post(REVIEW, data=form, headers=h).status_code for h in (named, proven)]
    assert codes == [401, 401]
    client.post(REVIEW, data=form, headers=named | proven)
    client.post(HELDOUT, data={"action": "begin"}, headers=named | proven)
    signers = "SELECT decided_by FROM reviews UNION ALL SELECT who FROM heldout_log"
    assert lab.column(signers) == ["João", "João"]


def test_another_address_or_a_proxy_needs_a_good_token(lab, monkeypatch):
    lab.configure()
    for flags in (["--host", "0.0.0.0"], ["--user-header", "X-User"]):
        assert f"needs a token. Set {TOKEN}" in lab.regua("view", *flags, expect=2).text
    monkeypatch.setenv(TOKEN, "short")
    assert "could be guessed" in lab.regua("view", expect=2).text
