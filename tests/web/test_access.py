from contextlib import ExitStack

import httpx
import pytest

from regua.store.tables.datasets import HELDOUT_LOG
from regua.store.tables.review import REVIEWS
from regua.web.access import TOKEN
from tests.review.steps import stored
from tests.web.shop import form_of, stock, viewing

pytestmark = pytest.mark.service

REVIEW, HELDOUT = "/suites/demo/review", "/suites/demo/heldout"
KEY = "a-token-of-good-length"
PROVEN = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def serve(lab, monkeypatch):
    def start(*flags, token=""):
        monkeypatch.setenv(TOKEN, token)
        url = stack.enter_context(viewing(lab, *flags))
        return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

    stock(lab).build()
    with ExitStack() as stack:
        yield start


def test_foreign_hosts_and_origins_are_refused(lab, serve):
    client = serve()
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
    assert not lab.store.select(REVIEWS)
    ours = {"Host": "[::1]:7340", "Origin": "http://[::1]:7340"}
    assert client.post(REVIEW, data=form, headers=ours).status_code == 303


def test_with_a_token_a_reviewer_signs_in_by_name(lab, serve):
    client = serve(token=KEY)
    form = form_of(client.get(REVIEW, headers=PROVEN), verdict="pass")
    assert client.get(REVIEW).status_code == client.post(REVIEW, data=form).status_code == 401
    asked = {"name": "Ana", "then": "//other.example"}
    assert client.post("/sign-in", data=asked | {"token": "é"}).status_code == 401
    assert client.post("/sign-in", data=asked | {"token": KEY}).headers["Location"] == "/"
    client.post(REVIEW, data=form, headers={"X-User": "Mallory"})
    assert stored(lab, REVIEWS, "decided_by") == ["Ana"]


def test_a_proxy_names_the_reviewer_only_with_the_token(lab, serve):
    client, named = serve("--user-header", "X-User", token=KEY), {"X-User": "João".encode()}
    form = form_of(client.get(REVIEW, headers=named | PROVEN), verdict="pass")
    codes = [client.post(REVIEW, data=form, headers=h).status_code for h in (named, PROVEN)]
    assert codes == [401, 401]
    client.post(REVIEW, data=form, headers=named | PROVEN)
    client.post(HELDOUT, data={"action": "begin"}, headers=named | PROVEN)
    assert stored(lab, REVIEWS, "decided_by") == stored(lab, HELDOUT_LOG, "who") == ["João"]
