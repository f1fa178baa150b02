"""Writes an imported suite, once it is known to load."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from regua.common.errors import InputError
from regua.common.values import to_json, to_sorted_json
from regua.files.document import to_yaml
from regua.suite.project import SUITE_FILE, SUITES_FOLDER, ProjectFolder
from regua.suite.promptfoo.config import Config, Problem
from regua.suite.promptfoo.convert import Converted, convert
from regua.suite.scaffold import ensure_workspace

_MOST_IN_YAML = 2000


@dataclass(frozen=True)
class Imported:
    suite: str
    n_tests: int
    candidates: list[str]
    problems: list[Problem]
    notes: list[str]


def import_promptfoo(project: ProjectFolder, path: Path, name: str, *, force: bool) -> Imported:
    target = project.root / SUITES_FOLDER / name
    if target.exists() and not force:
        raise InputError(f"{SUITES_FOLDER}/{name} exists. Give another --name, or --force.")
    config = Config(path)
    try:
        converted = convert(config)
    except (AttributeError, TypeError) as error:
        raise InputError(f"{path.name} has a value of the wrong kind: {error}.") from None
    with TemporaryDirectory() as scratch:
        trial = ProjectFolder(Path(scratch))
        _write(trial.root / SUITES_FOLDER / name, converted, config)
        try:
            suite = trial.suite(name)
            for case in converted.cases:
                suite.per_case.read(to_sorted_json(case.get("checks", {})))
        except (InputError, ValueError) as error:
            raise InputError(f"{path.name} gives a suite that would not load: {error}") from None
        shutil.copytree(suite.folder, target, dirs_exist_ok=True)
    ensure_workspace(project.root)
    return Imported(
        name,
        len(converted.cases),
        list(suite.candidates),
        list(config.problems),
        list(config.notes),
    )


def _write(folder: Path, converted: Converted, config: Config) -> None:
    cases, is_short = converted.cases, len(converted.cases) <= _MOST_IN_YAML
    cases_file = "cases.yaml" if is_short else "cases.jsonl"
    settings: dict[str, Any] = converted.settings | {
        "sources": [{"file": cases_file} | converted.settings["sources"][0]]
    }
    remarks = [
        f"Imported from {config.name}.",
        *config.notes,
        *(f"To do: {p}" for p in config.problems),
    ]
    heading = "".join(f"# {' '.join(remark.split())}\n" for remark in remarks[:50])
    files = converted.files | {
        SUITE_FILE: heading + "\n".join(to_yaml({key: value}) for key, value in settings.items()),
        cases_file: "\n".join(to_yaml([case]) for case in cases)
        if is_short
        else "".join(to_json(case) + "\n" for case in cases),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content.encode() if isinstance(content, str) else content.read_bytes()
        )
