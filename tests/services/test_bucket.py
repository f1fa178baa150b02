"""A store in a real S3 server."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from s3fs import S3FileSystem

from regua.common.errors import ReguaError
from regua.ingest.privacy.person import Person
from regua.ingest.privacy.purge import purge
from regua.ingest.versions.publish import publish_dataset
from regua.store import bucket as buckets
from regua.store import lease, packs
from regua.store.schema import SUITE, Column, Table
from regua.store.store import Store
from regua.store.tables.runs import SCORES
from tests.support.docs import blocks
from tests.support.git import git
from tests.support.lab import EQUALS, Lab, day, number_of, numbered
from tests.support.needs import free_port, wait_until
from tests.support.tables import findings

pytestmark = pytest.mark.service
COUNTS = Table("counts", (SUITE, Column("n", "BIGINT")))


def shop(lab, server, n=40):
    server.reply = lambda request: "yes" if number_of(request.body["input"]) % 3 else "no"
    candidates = {name: server.app(version=name) for name in ("old", "new")}
    return lab.configure(numbered(n), heldout=0.2, candidates=candidates, checks=EQUALS)


def test_the_tables_are_those_of_a_store_on_disk(lab, server, bucket, monkeypatch):
    monkeypatch.setattr(packs, "FILES_A_PACK", 2)
    shop(lab, server).regua("run")
    assert any(file.is_packed for file in lab.store.select(SCORES).files)
    assert not lab.warehouse.exists()
    in_bucket, calls = findings(lab.store), len(server.requests)
    assert lab.regua("verify").text.endswith("Nothing is damaged.")
    assert lab.regua("compare", "demo", "old", "new", "--json").json["fixed"] == 0
    lab.regua("run")
    assert len(server.requests) == calls

    monkeypatch.delenv("REGUA_STORE")
    lab.regua("run")
    assert findings(lab.store) == in_bucket
    assert len(in_bucket["scores"]) == calls > 40


def test_a_store_copied_from_a_disk_goes_on_where_it_was(lab, server, bucket, monkeypatch):
    with monkeypatch.context() as on_disk:
        on_disk.delenv("REGUA_STORE")
        passed, calls = shop(lab, server).evaluate()["passed"], len(server.requests)
    S3FileSystem().put(f"{lab.warehouse}/", f"{bucket}/", recursive=True)
    shutil.rmtree(lab.warehouse)
    lab.regua("verify")
    assert (lab.evaluate()["passed"], len(server.requests)) == (passed, calls)


def test_a_server_that_ignores_conditional_writes_is_refused(bucket, monkeypatch):
    store = Store(bucket)
    write = store.storage._s3.pipe_file
    monkeypatch.setattr(store.storage._s3, "pipe_file", lambda path, data, **_: write(path, data))
    with pytest.raises(ReguaError, match="If-None-Match"), store.transaction() as transaction:
        transaction.write(COUNTS, "s", [{"n": 1}])
    assert store.is_empty


def test_writers_that_race_lose_no_update(bucket):
    def add_one(_):
        def work(transaction):
            transaction.depends_on("s", COUNTS)
            transaction.supersede(files := store.select(COUNTS))
            transaction.write(COUNTS, "s", [{"n": sum(row["n"] for row in files.rows()) + 1}])

        store = Store(bucket)
        store.update(work)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(18)))
    assert list(Store(bucket).select(COUNTS).rows(["n"])) == [{"n": 18}]


def test_two_builders_that_want_opposite_sides_cannot_both_win(lab, bucket):
    suites = []
    for side in ("dev", "heldout"):
        pinned = {"file": "rows.jsonl", "split": side}
        suites.append(lab.configure(numbered(30), heldout=0.2, sources=[pinned]).suite)
    lab.pull()
    both_have_read, waited = threading.Barrier(2, timeout=20), set()

    def build(suite):
        def while_giving_sides(*_):
            if id(suite) not in waited:
                waited.add(id(suite))
                both_have_read.wait()
            return []

        store = Store(bucket)
        publish_dataset(store, suite, day(), lambda *_: None, lab.notes, while_giving_sides)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build, suites))
    assert len(lab.sql("FROM dataset_versions")) == 1
    query = "SELECT count(*), count(DISTINCT case_id), count(DISTINCT split) FROM cases"
    assert lab.sql(query, heldout=True) == [(30, 30, 1)]


def test_a_lock_has_one_holder_and_outlives_its_lease_only_while_he_lives(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3)
    Store(bucket).storage.create("locks/door/left-by-a-kill", b"claimed")
    inside, seen = [], []

    def enter(seconds):
        with Store(bucket).lock("door"):
            inside.append(seconds)
            time.sleep(seconds)
            seen.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(enter, [5, 0.1, 0.1, 0.1]))
    assert seen == [1, 1, 1, 1]


def test_a_writer_that_slept_past_its_lease_commits_nothing(bucket, monkeypatch):
    store, now = Store(bucket), time.time
    with pytest.raises(ReguaError, match="cut off"), store.transaction() as transaction:
        transaction.write(COUNTS, "s", [{"n": 1}])
        monkeypatch.setattr(lease.time, "time", lambda: now() + lease.LEASE_SECONDS)
    assert store.is_empty


def test_a_kill_costs_no_more_answers_than_stated(lab, server, bucket, monkeypatch):
    lab.configure(numbered(1500), candidates={"app": server.app(concurrency=8)}, checks=EQUALS)
    with lab.start("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(server.requests) > 700, pause=0.005)
        finally:
            process.kill()
    monkeypatch.setattr(lease, "LEASE_SECONDS", 4)
    assert lab.evaluate()["passed"] == 1500
    assert len(server.requests) <= 1500 + buckets.MAX_UNSAVED + 8


def test_a_purge_leaves_the_text_in_no_object_and_no_copy(
    lab, server, bucket, tmp_path, monkeypatch
):
    (copies := tmp_path / "copies").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(copies))
    hers = {"id": "z", "input": "I am Zebulon", "expected": "yes"}
    lab.configure([hers, *numbered(5)], candidates={"app": server.app()}, checks=EQUALS).evaluate()

    def everything():
        storage = lab.store.storage
        paths = [
            p for top in ("tables", "heldout", "log", "journals") for p in storage.paths_under(top)
        ]
        files = [*storage.read_each(paths), *map(Path.read_bytes, copies.rglob("*.parquet"))]
        return str(
            [pq.read_table(io.BytesIO(f)).to_pylist() if f[:4] == b"PAR1" else f for f in files]
        )

    assert "Zebulon" in everything()
    purge(lab.store, lab.suite, Person(feedback_ids=["z"]), "asked to", lab.notes)
    assert "Zebulon" not in everything()


def test_a_damaged_object_is_named_and_never_scored(lab, server, bucket):
    shop(lab, server).evaluate()
    [blob] = lab.store.select(SCORES).blobs
    lab.store.storage.replace(blob.path, lambda draft: draft.write_bytes(b"PAR1"))
    assert blob.path in lab.regua("verify", expect=1).out.replace("\n", "")
    with pytest.raises(ReguaError, match="Run regua verify"):
        Store(bucket).select(SCORES).arrow()


def test_an_analyst_who_may_only_read_gets_in_both_documented_ways(lab, server, bucket, tmp_path):
    shop(lab, server).regua("run")
    [wanted] = lab.column("SELECT sum(passed) FROM results")
    options = {"env": os.environ | {"AWS_ACCESS_KEY_ID": "analyst"}, "stdout": subprocess.PIPE}
    (elsewhere := tmp_path / "elsewhere").mkdir()

    query = "SELECT sum(passed)::INT AS n FROM results"
    with Lab(elsewhere).start("sql", query, "--json", **options) as process:
        assert json.load(process.stdout) == [{"n": wanted}]

    [code] = blocks("guides/workers.md", "python")
    code = code.replace("s3://acme-evals/regua", bucket) + f"print(db.sql('{query}').fetchall())"
    done = subprocess.run([sys.executable, "-c", code], cwd=elsewhere, text=True, **options)
    assert done.stdout.endswith(f"[({wanted},)]\n")


def test_a_pull_request_is_gated_with_credentials_that_only_read(lab, server, bucket):
    shop(lab, server, 100).configure(baseline="old", gate={"margin": 0.1}).evaluate("old")
    git(lab, "init", "--initial-branch", "main")
    git(lab, "add", ".")
    git(lab, "commit", "-m", "Add the suite")
    server.reply = lambda _: "no"
    lab.configure(candidates={"old": server.app(version="worse")})
    options = {"env": os.environ | {"AWS_ACCESS_KEY_ID": "analyst"}, "stdout": subprocess.PIPE}
    with lab.start("gate", "demo", "old", "--base", "main", "--json", **options) as process:
        decision = json.load(process.stdout)
    assert (process.returncode, decision["comparison"]["verdict"]) == (1, "worse")


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"REGUA_STORE": "s3://no-such-bucket/x"}, "bucket"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-wrong-wrong"}, "signature"),
        ({"AWS_ACCESS_KEY_ID": "analyst"}, "denied"),
        ({"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}, "connect"),
    ],
)
def test_a_store_that_cannot_be_used_is_named_before_any_call(lab, server, bucket, setting, said):
    options = {"env": os.environ | setting, "stderr": subprocess.PIPE}
    with shop(lab, server).start("run", **options) as process:
        message = " ".join(process.stderr.read().split())
    assert process.returncode == 4
    assert "s3://" in message and said in message.lower() and "Traceback" not in message
    assert not server.requests
