"""Does what the tutorial says. The paid model is played; the local one is real."""

import csv
import json
import re
import runpy
import shlex
import subprocess
from types import SimpleNamespace
from urllib.request import urlopen

import openpyxl
import pytest
import yaml

from tests.support.dagster import serving
from tests.support.judges import material, verdict
from tests.support.needs import REPOSITORY, free_port, is_listening, wait_until

pytestmark = pytest.mark.service
RUDE = re.compile("Calm down|Calma, você")


class Reader:
    def __init__(self, lab):
        self.lab, self.shown, self.answers, self.settings = lab, "", [], {}

    def yaml(self, text):
        for key, value in yaml.safe_load(text).items():
            self.settings[key] = (
                self.settings.get(key, {}) | value if type(value) is dict else value
            )
        self.lab.write("suite.yaml", yaml.safe_dump(self.settings, sort_keys=False).encode())

    def sh(self, text):
        self.shown = ""
        for line in text.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "git":
                subprocess.run([program, *arguments], check=True)
            elif arguments[0] in ("view", "serve"):
                getattr(self, arguments[0])()
            else:
                if arguments[:2] == ["review", "import"]:
                    self.fill_in(arguments[-1])
                code = int(line.partition("# exits ")[2] or 0)
                ended = self.lab.regua(*arguments, expect=code)
                self.shown += ended.out
        assert max(map(len, self.shown.splitlines()), default=0) <= 100

    def text(self, text):
        assert set(text.splitlines()) <= {line.rstrip() for line in self.shown.splitlines()}

    def sql(self, text):
        self.answers.append(self.lab.regua("sql", text, "--json").json)

    def view(self):
        with self.lab.start("view", "--no-browser", "--port", port := free_port()) as process:
            try:
                wait_until(lambda: is_listening(port))
                assert b"Review" in urlopen(f"http://127.0.0.1:{port}/").read()
            finally:
                process.terminate()

    def serve(self):
        with serving(self.lab) as ask:
            assert len(ask("{ assetNodes { id } }")) == 6

    def fill_in(self, path):
        book = openpyxl.load_workbook(path)
        header, *rows = book.active.iter_rows()
        for row in rows:
            cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
            if RUDE.search(cells["answer"].value or ""):
                cells["verdict"].value, cells["failure_mode"].value = "fail", "rude"
        book.save(path)


def play(folder):
    """The strict prompt gets the example's careful assistant, and any other the hasty one."""
    labels = csv.DictReader((folder / "tone-labels.csv").read_text().splitlines())
    bad = {row["output"] for row in labels if row["label"] == "fail"}
    assistants = runpy.run_path(str(folder / "assistants.py"))

    def reply(request):
        if answer := material(request).get("answer"):
            return verdict(not (answer in bad or RUDE.search(answer)))
        known, question = request.prompt.split("What we know: ")[1].split("\n\n")
        case = SimpleNamespace(context=json.loads(known), input=question.strip())
        return assistants["careful" if "politely" in request.prompt else "hasty"](case)

    return reply


def test_the_tutorial_works_as_written(lab, server, ollama, monkeypatch):
    lab.name = "support"
    lab.root.mkdir()
    monkeypatch.chdir(lab.root)
    settings = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
    settings["OLLAMA_API_BASE"] = ollama["api_base"]
    for role in ("AUTHOR", "COMMITTER"):
        settings |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    server.reply = play(REPOSITORY / "datasets" / "support")

    reader, page = Reader(lab), (REPOSITORY / "docs" / "tutorial.md").read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        getattr(reader, language)(block)

    named, [paired], costs, growing = reader.answers
    assert named[0]["failure_mode"] == "rude"
    compared = lab.regua("compare", "support", "live@2026-11-15", "live", "--json", expect=3).json
    assert paired == {
        "same_cases": compared["n"],
        "fixed": compared["fixed"],
        "broken": compared["broken"],
    }
    assert compared["verdict"] == "worse"
    a_pass = {row["candidate"]: row["usd_a_pass"] for row in reversed(costs)}
    assert 0 < a_pass["strict"] < a_pass["current"]
    assert a_pass["live"] is None
    assert len(growing) == 5 and growing[0]["growth"] > 0.05
    assert len(set(lab.column("SELECT output FROM responses WHERE candidate = 'local'"))) > 5
    assert "pass" in (lab.root / "gate.md").read_text()
