"""`regua init --from`: a first suite for a file, which is built once before it is kept."""

import re
import shutil
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from regua.common import clock
from regua.common.errors import InputError
from regua.common.progress import Progress
from regua.files.reader import local_file
from regua.ingest.cases.placement import OneFamilyError
from regua.ingest.feedback.pull import pull, window_for
from regua.ingest.versions.publish import publish_dataset
from regua.kinds.sources.file import DRAFTS_FILE
from regua.store.store import Store
from regua.suite.loader import parse_suite
from regua.suite.project import SUITE_FILE
from regua.suite.scaffold import add_suite, require_room
from regua.suite.starter.guess import Guess, guess
from regua.suite.starter.sample import read_sample
from regua.suite.starter.text import suite_text

_TOO_ALIKE = "Most inputs are too alike to split. See family in the manual."
_TOO_FEW = "There are too few cases to hold any out."


@dataclass(frozen=True)
class Started:
    folder: Path
    guess: Guess
    counts: dict[str, int]
    """The cases that its first run will have."""


def start_from(project: Path, path: Path, progress: Progress) -> Started:
    """A file that gives no working suite leaves nothing behind."""
    file = local_file(path)
    ending = file.suffix + ".gz" * path.name.lower().endswith(".gz")
    stem = path.name[: len(path.name) - len(ending)]
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[:60] or "cases"
    copy = f"{'cases' if name + ending in (SUITE_FILE, DRAFTS_FILE) else name}{ending}"
    require_room(project, name)
    sample = read_sample(file)
    chosen = guess(sample, file.name)
    with tempfile.TemporaryDirectory(prefix="regua-") as scratch:
        (draft := Path(scratch, "draft", name)).mkdir(parents=True)
        shutil.copyfile(path, draft / copy)

        def build(no_split: str | None) -> dict[str, int]:
            text = suite_text(chosen, name, copy, sample.sheet, no_split)
            (draft / SUITE_FILE).write_text(text, encoding="utf-8")
            chosen.notes += [f"No case is held out. {no_split}"] * bool(no_split)
            return _first_version(text, draft, tempfile.mkdtemp(dir=scratch), progress)

        try:
            counts = build(None)
        except OneFamilyError:
            counts = build(_TOO_ALIKE)
        counts = counts if counts["n_dev"] else build(_TOO_FEW)
        return Started(add_suite(project, draft), chosen, counts)


def _first_version(text: str, folder: Path, location: str, progress: Progress) -> dict[str, int]:
    suite, today = parse_suite(text, folder, SUITE_FILE), clock.today()
    with closing(Store(location)) as store:
        pull(store, suite, window_for(suite, today, today), lambda *_: None, progress)
        dataset = publish_dataset(store, suite, today, lambda *_: None, Progress(), None)
    if not len(dataset.cases):
        raise InputError(str(dataset.emptiness(suite.name)))
    return dataset.counts()
