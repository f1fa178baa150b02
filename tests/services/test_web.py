"""The web app behind a real proxy, and on a store in S3."""

import base64
import hashlib
import re

import httpx
import pytest

from regua.store.tables.review import REVIEWS
from regua.web.access import TOKEN
from tests.review.steps import stored
from tests.services.conftest import running
from tests.support.lab import sentence
from tests.support.needs import free_port, is_listening, program, wait_until
from tests.web.shop import form_of, stock, viewing, words

pytestmark = pytest.mark.service

KEY = "a-token-of-good-length"
NGINX = """
    user {user} {group};
    daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
    http {{
        access_log off;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        server {{
            listen 127.0.0.1:{port};
            location / {{
                auth_basic Regua;
                auth_basic_user_file users;
                proxy_pass {url};
                proxy_set_header Host $http_host;
                proxy_set_header Authorization "Bearer {key}";
                proxy_set_header X-Forwarded-User $remote_user;
            }}
        }}
    }}"""


def test_behind_nginx_a_review_is_signed_with_the_name_that_the_proxy_checked(lab, monkeypatch):
    stock(lab).build()
    monkeypatch.setenv(TOKEN, KEY)
    port, hashed = free_port(), base64.b64encode(hashlib.sha1(b"secret").digest()).decode()
    (lab.root / "users").write_text(f"João:{{SHA}}{hashed}\n", "utf-8")
    owner = {"user": lab.root.owner(), "group": lab.root.group()}
    with viewing(lab, "--user-header", "X-Forwarded-User") as url:
        (lab.root / "nginx.conf").write_text(NGINX.format(port=port, url=url, key=KEY, **owner))
        proxy = [program("nginx"), "-e", "stderr", "-p", lab.root, "-c", lab.root / "nginx.conf"]
        front = f"http://127.0.0.1:{port}"
        options = {"timeout": 60, "trust_env": False, "follow_redirects": True}
        with running(proxy), httpx.Client(base_url=front, **options) as client:
            wait_until(lambda: is_listening(port))
            assert client.get("/").status_code == 401
            client.auth = ("João", "secret")
            form = form_of(client.get("/suites/demo/review"), verdict="pass")
            claimed = {"X-Forwarded-User": "Someone else", "Origin": front}
            after = client.post("/suites/demo/review", data=form, headers=claimed)
            assert (after.status_code, after.url.port) == (200, port)
            assert client.get(url, headers={"X-Forwarded-User": "Ana"}).status_code == 401
    assert stored(lab, REVIEWS, "decided_by") == ["João"]


def test_on_s3_every_page_opens_and_a_run_and_a_review_show_at_the_next_load(lab, bucket):
    stock(lab).evaluate("old")
    options = {"timeout": 120, "trust_env": False, "follow_redirects": True}
    with viewing(lab) as url, httpx.Client(base_url=f"{url}suites/demo/", **options) as client:
        assert "Nothing to compare yet" in client.get("compare").text
        lab.evaluate("new")
        for path in ("", "cases", "explain", "compare", "datasets", "experiments", "heldout"):
            page = client.get(path)
            assert (page.status_code, "SECRET" in page.text) == (200, False), path
        assert re.search(r"new .*60\.0–70\.0%", words(client.get("")))
        page = client.get("review")
        assert sentence(10) in page.text
        assert sentence(10) not in client.post("review", data=form_of(page, verdict="pass")).text
    assert (
        lab.cases()[next(text for text in lab.cases() if text.startswith("10 "))]["expected"]
        == "logged"
    )
    assert not lab.warehouse.joinpath("log").exists()
