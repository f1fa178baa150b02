"""Writes format-N.zip: a small project with rows in every table, and what its views gave.

Run it once for a new format, and never again for one that was released:

python -m tests.released.write
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

from regua import clock
from regua.cli.app import run_command
from regua.store import log, packs
from regua.store.catalog import open_views
from regua.store.records import FORMAT
from regua.store.tables import every_table
from tests.review.steps import queued, review, undo
from tests.support.judges import judge, material, verdict
from tests.support.lab import EQUALS, Lab, day, number_of, numbered, sentence
from tests.support.server import Server
from tests.support.tables import read_views

AGENT = """
    def answer(case):
        call = {"id": "1", "function": {"name": "look_up", "arguments": "{}"}}
        transcript = [{"role": "assistant", "content": None, "tool_calls": [call]}]
        return {"output": "no", "transcript": transcript, "outcome": {"done": False}}
"""


def fill(lab, server):
    def regua(*arguments):
        assert run_command(["--project", str(lab.root), *arguments]) in (0, 1, 3), arguments

    def reply(request):
        if request.body.get("model") == "judge":
            return verdict(material(request)["answer"] == "yes")
        if "model" not in request.body:
            return "the webhook's thanks"
        return "yes" if number_of(request.prompt) % 4 else "no"

    server.reply = reply
    rows = numbered(16, time=day(1), tier="gold") + numbered(2, 16, rating="down", output="no")
    rows += [{"input": sentence(20), "user": "leaver", "expected": "yes"}, {"input": sentence(21)}]
    lab.write("agent.py", AGENT)
    lab.write("labels.jsonl", [{"input": "hi", "output": x, "label": x} for x in ("yes", "no")])
    turns = [{"session": "s", "input": sentence(n), "output": "yes"} for n in (40, 41)]
    lab.write("chats.jsonl", [turn | {"time": day(1), "expected": "yes"} for turn in turns])
    chats = {"file": "chats.jsonl", "unit": "session"}
    priced = {"price": {"call": 0.01}}
    lab.configure(
        [*rows, *numbered(8, 30), {"expected": "it has no input"}],
        sources=[{"file": "rows.jsonl", "metadata": ["tier"], "max_rejects": 0.1}, chats],
        heldout=0.25,
        candidates={
            "model": server.model(**priced),
            "agent": {"python": "agent.py:answer", "version": "1"},
        },
        baseline="model",
        checks=EQUALS | {"sure": judge(server, labels={"file": "labels.jsonl"})},
        calibration={"min_labels": 1},
        gate={"margin": 0.05},
        notify={"webhook": server.url},
    )
    regua("backfill", "demo", "--from", str(day(1)), "--to", str(day(1)))
    regua("calibrate", "demo", "sure")
    regua("prove", "demo")
    first, second, *_ = (item for _, item in queued(lab).values())
    review(lab, first, "fail", by="reviewer", expected="yes", failure_mode="curt", note="Não")
    undo(lab, review(lab, second, "pass", by="reviewer", expected="no"), by="reviewer")
    regua("dataset", "retire", "demo", second.case_id, "--reason", "obsolete")
    regua("dataset", "purge", "demo", "--user", "leaver", "--reason", "asked to")
    regua("run")
    regua("experiment", "add", "demo", "tools", "--candidate", "agent", "--hypothesis", "It helps")
    regua("experiment", "measure", "demo", "tools")
    regua("experiment", "kill", "demo", "tools", "--reason", "It does not")


def main():
    os.environ["REGUA_USER"] = "owner"
    packs.FILES_A_PACK, log.RECORDS_A_CHECKPOINT = 4, 20  # So that a small store has both.
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        lab = Lab(Path(folder).resolve())
        fill(lab, server)
        empty = {table.name for table in every_table() if not lab.store.select(table).n_rows}
        assert empty == {"steps", "flaky"}, empty  # Those two are only views.
        with open_views(lab.store, heldout=True) as database:
            then = {"written_at": clock.now().isoformat(), "views": read_views(database)}
        (lab.root / "then.json").write_text(json.dumps(then))
        # These hold absolute paths, and any command makes them again.
        for name in ("evals.duckdb", ".catalog", ".home", "*.pyc", "*.lock"):
            for path in lab.root.rglob(name):
                path.unlink()
        assert folder not in lab.stored_text()
        target = Path(__file__).with_name(f"format-{FORMAT}")
        assert not target.with_suffix(".zip").exists(), f"{target.name}.zip must not change."
        shutil.make_archive(target, "zip", lab.root)


if __name__ == "__main__":
    main()
