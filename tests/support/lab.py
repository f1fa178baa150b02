"""A project in a temporary folder, and ways to drive it."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from unittest.mock import patch

import pyarrow.parquet as pq
import yaml

from regua.app.build import build_version
from regua.app.evaluate import evaluate
from regua.app.pull import pull_feedback
from regua.cli.app import run_command
from regua.common import clock
from regua.common.guard import Guard
from regua.common.progress import Progress
from regua.common.values import digest
from regua.evaluation.request import RunRequest
from regua.store import catalog
from regua.store.store import Store
from regua.suite.project import ProjectFolder
from tests.support.needs import reference

_store_at = lru_cache(2)(Store)
EQUALS = {"right": {"type": "equals", "value": "{{ expected }}"}}


def day(days_ago=0):
    return clock.today() - timedelta(days=days_ago)


def sentence(number):
    """Text that is unlike that of any other number."""
    return f"{number} {digest(number, length=8)} {digest(-number - 1, length=8)}"


def number_of(text):
    return int(text.split()[0])


def numbered(n, first=0, **columns):
    return [{"input": sentence(i), "expected": "yes"} | columns for i in range(first, first + n)]


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: 1 / 0)

    @property
    def text(self):
        """Both streams, with lines unwrapped."""
        return " ".join(f"{self.out} {self.err}".split())


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, message):
        self.said.append(message)


class Lab:
    """`regua` and `start` run the command. The other steps call its use cases, without Dagster."""

    def __init__(self, root, capsys=None, name="demo"):
        self.root, self.name, self._capsys = root, name, capsys
        self.notes = Notes()
        self.settings = {
            "start": day(30).isoformat(),
            "sources": [{"file": "rows.jsonl"}],
            "heldout": 0,
        }

    @property
    def folder(self):
        return self.root / "datasets" / self.name

    @property
    def warehouse(self):
        return self.root / "warehouse"

    @property
    def store(self):
        return _store_at(ProjectFolder(self.root).store_location)

    @property
    def suite(self):
        return ProjectFolder(self.root).suite(self.name)

    def write(self, name, content):
        """Text, bytes, or a list of rows as JSON Lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row, default=str) + "\n" for row in content).encode()
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
        return path

    def configure(self, rows=None, **settings):
        """Changes these keys of suite.yaml. None removes one."""
        self.settings = {k: v for k, v in (self.settings | settings).items() if v is not None}
        self.write("suite.yaml", yaml.safe_dump(self.settings, sort_keys=False).encode())
        if rows is not None:
            self.write("rows.jsonl", rows)
        return self

    def adopt(self, folder):
        """Takes a copy of a whole suite: a path, or the name of a reference."""
        folder = reference(folder) if isinstance(folder, str) else folder
        self.name = folder.name
        shutil.copytree(folder, self.folder, copy_function=shutil.copyfile)
        self.folder.chmod(0o755)
        self.settings = yaml.safe_load((self.folder / "suite.yaml").read_text())
        return self

    def regua(self, *arguments, expect=0):
        self._capsys.readouterr()
        code = run_command(["--project", str(self.root), *map(str, arguments)])
        ended = Ended(code, *self._capsys.readouterr())
        assert expect in (None, code), ended.out + ended.err
        return ended

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "regua", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root, text=True, **options)

    def pull(self, first=None, last=None):
        first, last = first or day(), last or day()
        return pull_feedback(self.store, self.suite, first, last, Guard(), self.notes).pull

    def build(self, on=None):
        self.pull(on, on)
        return build_version(self.store, self.suite, on or day(), Guard(), self.notes)

    def cases(self, on=None):
        """Builds the day's dataset, and gives its cases by input."""
        return {case["input"]: case for case in self.build(on).cases.to_pylist()}

    def evaluate(self, candidate=None, on=None, **options):
        """Builds the dataset, and returns one candidate's row of `results`."""
        name = candidate or next(iter(self.suite.candidates))
        return self.evaluate_each([name], on, **options)[0]

    def evaluate_each(self, names, on=None, **options):
        self.build(on)
        suite, on = self.suite, on or day()
        return [
            evaluate(self.store, suite, on, name, RunRequest(on, on, **options), self.notes)
            for name in names
        ]

    def record(self, **answers):
        """Makes each a recorded candidate. Its nth letter is its answer to case n: y or n, or -
        for none. The first is the baseline."""
        for name, letters in answers.items():
            outputs = enumerate({"y": "yes", "n": "no"}.get(letter) for letter in letters)
            self.write(
                f"{name}.jsonl", [{"input": sentence(n), "output": o} for n, o in outputs if o]
            )
        recorded = {name: {"recorded": f"{name}.jsonl"} for name in answers}
        candidates = self.settings.get("candidates", {}) | recorded
        checks = self.settings.get("checks", EQUALS)
        self.configure(candidates=candidates, baseline=next(iter(candidates)), checks=checks)
        return self.evaluate_each(answers)

    def sql(self, query, heldout=False):
        """Only the views that it may need are made: all of them take a quarter of a second."""
        words = {*re.findall(r"[\w.]+", query), *["feedback", "datasets"] * ("latest" in query)}
        words |= {"history.results"} if "candidates" in words else set()
        views = [view for view in catalog.VIEWS if view.name in words] or catalog.VIEWS
        some = catalog._views

        def needed(visible, heldout):
            with patch.object(catalog, "VIEWS", views):
                return some(visible, heldout)

        with (
            patch.object(catalog, "_views", needed),
            catalog.open_views(self.store, heldout=heldout) as database,
        ):
            return database.execute(query).fetchall()

    def column(self, query, heldout=False):
        return [row[0] for row in self.sql(query, heldout)]

    def stored_text(self, heldout=True):
        """Everything in the store as text, Parquet decoded; or only what is outside heldout/."""
        root = self.warehouse
        return "\n".join(
            str(pq.read_table(path).to_pylist())
            if path.suffix == ".parquet"
            else path.read_bytes().decode("utf-8", "replace")
            for path in root.rglob("*")
            if path.is_file() and (heldout or path.relative_to(root).parts[0] != "heldout")
        )


def counts(result):
    return tuple(result[name] for name in ("passed", "failed", "errored", "skipped"))
