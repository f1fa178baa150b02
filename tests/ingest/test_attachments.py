import base64
import hashlib
import json
import re

import pyarrow.parquet as pq
import pytest

from regua.files import attached
from tests.support.judges import judge, verdict
from tests.support.lab import EQUALS, counts, day, sentence
from tests.support.needs import REPOSITORY
from tests.web.shop import client_of

SOURCE = {"file": "data/rows.jsonl", "fields": {"attachments": "scan"}}
PDF = b"%PDF-1.4 a receipt"


def png(n):
    return b"\x89PNG\r\n\x1a\n" + f"picture {n}".encode()


def url(data):
    kind = "application/pdf" if data == PDF else "image/png"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def receipts(lab, n, **settings):
    for number in range(n):
        lab.write(f"data/{number}.png", png(number))
    rows = [{"id": k, "input": "Read it.", "scan": f"{k}.png", "expected": "yes"} for k in range(n)]
    lab.write("data/rows.jsonl", rows)
    lab.configure(sources=[SOURCE], **settings)
    return rows


def stored(lab, folder=""):
    files = (lab.warehouse / folder).glob("tables/attachments/*/*.parquet")
    return sorted(data for file in files for data in pq.read_table(file)["data"].to_pylist())


def test_they_make_cases_and_families_and_are_stored_once_with_their_split(lab):
    rows = receipts(lab, 17, heldout=0.4)
    rows += [
        rows[0] | {"id": "same", "scan": url(png(0))},
        rows[1] | {"id": "more", "input": "Why?"},
    ]
    lab.write("data/rows.jsonl", rows)
    cases = lab.build().cases.to_pylist()
    assert (len(cases), len({case["family_id"] for case in cases})) == (18, 17)
    for split, folder in (("dev", ""), ("heldout", "heldout")):
        own = {id for case in cases if case["split"] == split for id in case["source_ids"]}
        assert stored(lab, folder) == sorted(png(n) for n in range(17) if str(n) in own) != []

    version = lab.build().version
    lab.write("data/3.png", png(99))
    assert lab.build().version != version


def test_a_manual_that_every_case_has_joins_none_of_them(lab):
    lab.write("data/manual.pdf", PDF)
    lab.write("data/rows.jsonl", [{"input": sentence(n), "scan": "manual.pdf"} for n in range(12)])
    cases = lab.configure(sources=[SOURCE]).cases().values()
    assert len({case["family_id"] for case in cases}) == 12


def test_models_judges_apps_and_code_get_the_data(lab, server):
    rows = receipts(lab, 1)
    lab.write("data/a, b.pdf", PDF)
    inline = [
        {"type": "text", "text": "Look."},
        {"type": "image_url", "image_url": {"url": url(png(7))}},
    ]
    rows = [
        rows[0] | {"scan": ["0.png", "a, b.pdf"]},
        {"id": 1, "input": [{"role": "user", "content": inline}]},
    ]
    lab.write("data/rows.jsonl", rows)
    lab.write("app.py", "def answer(case): return str(list(case.attachments))")
    server.reply = lambda request: verdict(True)
    candidates = {"model": server.model(), "app": server.app(body={"files": "{{ attachments }}"})}
    candidates["code"] = {"python": "app.py:answer"}
    lab.configure(candidates=candidates, checks={"good": judge(server)}, redact=True)

    assert counts(lab.evaluate("model")) == (2, 0, 0, 0)
    assert "redact cannot read" in " ".join(lab.notes.said)
    parts = [{"type": "image_url", "image_url": {"url": url(png(0))}}]
    parts.append({"type": "file", "file": {"filename": "attachment.pdf", "file_data": url(PDF)}})
    sent = [request.body["messages"][-1]["content"] for request in server.requests]
    assert sorted((own[1:] for own in sent), key=len) == [inline[1:]] * 2 + [parts] * 2
    assert not any("base64" in own[0]["text"] for own in sent)

    lab.evaluate_each(["app", "code"])
    urls = [url(png(0)), url(PDF)]
    assert {"files": urls} in [request.body for request in server.requests]
    assert sorted(lab.column("SELECT output FROM responses WHERE candidate = 'code'")) == sorted(
        ["[]", str(urls)]
    )


def test_a_path_must_stay_inside_the_sources_folder(lab, monkeypatch):
    monkeypatch.setattr(attached, "MAX_BYTES", 100)
    [good] = receipts(lab, 1)
    outside = lab.write("outside.png", png(1))
    (lab.folder / "data/link.png").symlink_to(outside)
    lab.write("data/page.png", b"<svg onload='alert(1)'/>")
    lab.write("data/big.png", png("x" * 100))
    bad = {"../outside.png": "leads out", str(outside): "leads out", "link.png": "leads out"}
    bad |= {
        "gone.png": "not there",
        "page.png": "not a PNG",
        "big.png": "is over",
        "\0": "cannot be read",
    }
    bad |= {"http://127.0.0.1/a.png": "fetches none", "data:image/png;base64,?": "not base64"}
    lab.write(
        "data/rows.jsonl", [good | {"id": n, "scan": s} for n, s in enumerate([*bad, "data/0.png"])]
    )
    assert len(lab.configure(sources=[SOURCE | {"max_rejects": 1}]).build().cases) == 1
    reasons = lab.column("SELECT reason FROM rejects ORDER BY location")
    assert [why in reason for why, reason in zip(bad.values(), reasons, strict=True)] == [True] * 9
    assert stored(lab) + stored(lab, "heldout") == [png(0)]


def test_a_purge_and_retention_delete_them_and_a_pull_does_not_bring_them_back(lab):
    rows = receipts(lab, 3)
    lab.build()
    lab.regua("dataset", "purge", "demo", "--id", "1", "--reason", "asked")
    assert len(lab.build().cases) == 2
    assert stored(lab) + stored(lab, "heldout") == [png(0), png(2)]
    lab.write("data/old.png", png(5))
    lab.write("data/rows.jsonl", [*rows, {"id": 5, "time": day(20), "scan": "old.png"}])
    lab.configure(retention=5).build()
    assert stored(lab) + stored(lab, "heldout") == [png(0), png(2)]


def test_pages_show_a_dev_cases_and_a_heldout_one_takes_a_logged_look(lab):
    rows = receipts(lab, 8, heldout=0.5, checks=EQUALS, candidates={"a": {"echo": "{{ input }}"}})
    lab.write("data/rows.jsonl", [row | {"scan": [row["scan"]]} for row in rows])
    cases = lab.build().cases.to_pylist()
    dev, hidden = (next(c for c in cases if c["split"] == split) for split in ("dev", "heldout"))
    lab.evaluate()
    client = client_of(lab)
    [address] = re.findall(
        r'<img src="([^"]+)" alt="Att', client.get(f"/suites/demo/cases/{dev['case_id']}").text
    )
    got = client.get(address)
    assert (got.data, got.mimetype) == (png(dev["source_ids"][0]), "image/png")
    assert got.headers["Content-Security-Policy"].startswith("sandbox")
    assert got.headers["X-Content-Type-Options"] == "nosniff"

    secret = f"/suites/demo/attachments/{hashlib.sha256(png(hidden['source_ids'][0])).hexdigest()}"
    assert [client.get(secret + query).status_code for query in ("", "?heldout=1")] == [404, 404]
    client.post("/suites/demo/heldout", data={"action": "begin"})
    assert [client.get(secret + query).status_code for query in ("", "?heldout=1")] == [404, 200]


def test_recorded_answers_are_matched_by_them_and_an_export_holds_them(lab):
    rows = receipts(lab, 3, checks=EQUALS)
    lab.write("data/answers.jsonl", [r | {"output": "yes" if r["id"] else "no"} for r in rows])
    recorded = {"recorded": "data/answers.jsonl", "fields": {"attachments": "scan"}}
    assert counts(lab.configure(candidates={"a": recorded}).evaluate()) == (2, 1, 0, 0)
    lines = lab.regua("dataset", "export", "demo").out.splitlines()
    assert sorted(json.loads(line)["attachments"] for line in lines) == [
        [url(png(n))] for n in range(3)
    ]


@pytest.mark.service
@pytest.mark.parametrize(
    ("example", "number"), [("faq", "search.mrr"), ("receipts", "receipt.total")]
)
def test_the_second_candidate_of_each_example_measures_better(lab, example, number):
    lab.adopt(REPOSITORY / "datasets" / example).regua("run")
    query = (
        f"SELECT value FROM metrics WHERE metric = '{number}' AND unresolved = 0 ORDER BY run_id"
    )
    base, other = lab.column(query)
    assert 0 < base < other
    lab.regua("prove", example)
