"""`regua.evaluate`: the stages of a run, on rows from Python, in a store that is then deleted."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from regua.analysis.daily import refresh_comparisons
from regua.app.evaluate import evaluate
from regua.calls.answers import ANSWERING
from regua.calls.journals import asking_lock
from regua.common.errors import InputError, suggest
from regua.common.progress import Progress
from regua.common.values import is_blank, to_json
from regua.common.wording import count
from regua.evaluation.preflight import preflight
from regua.evaluation.request import RunRequest
from regua.ingest.cases.paraphrases import paraphrase_finder
from regua.ingest.feedback.pull import pull, window_for
from regua.ingest.versions.publish import publish_dataset
from regua.kinds.sources.base import Fields
from regua.store.catalog import open_views
from regua.store.store import Store
from regua.store.tables.feedback import REJECTS
from regua.store.tables.runs import ANSWERS
from regua.suite.arguments import suite_of
from regua.suite.model import Suite

NAME = "evaluate"
FIELDS = (
    "input",
    "context",
    "expected",
    "output",
    "transcript",
    "failure_mode",
    "group",
    "session",
)
_FILE, _PLACE = "cases.jsonl", "(row)"
_VIEWS = {
    "results": "FROM results ORDER BY run_id",
    "scores": "FROM scores ORDER BY run_id, case_id, trial, check_name",
    "responses": "FROM responses ORDER BY run_id, case_id, trial",
    "slices": "FROM slices ORDER BY run_id, dimension, value",
    "metrics": "FROM metrics ORDER BY run_id, metric",
    "confusions": "FROM confusions ORDER BY run_id, metric, expected, predicted",
    "comparisons": "FROM comparisons",
    "cases": """
        SELECT case_id, list_sort(source_ids::BIGINT[]) AS rows, input, context, expected,
               failure_mode, family_id, metadata::VARCHAR AS metadata FROM cases ORDER BY rows""",
}

_paid_for: dict[str, tuple[dict[str, Any], pa.Table]] = {}
"""By journal: the answers of models and judges, so that running a cell again costs nothing."""


@dataclass(frozen=True)
class Given:
    """The rows, and which of their columns are read."""

    rows: Sequence[Mapping[str, Any]]
    fields: Mapping[str, str | None]
    metadata: Sequence[str]


def evaluate_rows(
    given: Given,
    candidates: Any,
    checks: Any,
    settings: dict[str, Any],
    fresh: bool,
    progress: Progress,
) -> dict[str, Any]:
    """Returns a DataFrame for each view."""
    for name in given.fields.keys() - set(FIELDS):
        raise InputError(f'fields has no "{name}". {suggest(name, FIELDS)}')
    unread = dict.fromkeys(Fields.model_fields.keys() - set(FIELDS))
    source = {"file": _FILE, "metadata": list(given.metadata), "max_rejects": 1}
    source["fields"] = unread | dict(given.fields) | {"id": _PLACE}
    with tempfile.TemporaryDirectory(prefix="regua-") as scratch:
        (folder := Path(scratch, NAME)).mkdir()
        suite = suite_of(folder, source, candidates, checks, settings)
        suite = suite.changed(baseline=suite.baseline or next(iter(suite.candidates)))
        names = suite.baseline_first(suite.candidates)
        places = _write(folder / _FILE, given.rows, suite)
        for note in preflight(suite, names, is_kept=False):
            progress.note(note)
        with closing(Store(str(Path(scratch, "store")))) as store:
            with _sharing_answers(store, suite, fresh):
                version = _build(store, suite, places, progress)
                request = RunRequest(suite.start, suite.start).on(version)
                for name in names:
                    evaluate(store, suite, suite.start, name, request, progress)
            refresh_comparisons(store, suite, suite.start)
            with open_views(store) as database:
                return {name: database.sql(query).df() for name, query in _VIEWS.items()}


def _write(path: Path, rows: Sequence[Mapping[str, Any]], suite: Suite) -> list[int]:
    """Only the columns that are read, so that others may hold anything. Returns each line's row."""
    columns, places = suite.sources[0].columns(), []
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for place, row in enumerate(rows):
            if all(map(is_blank, row.values())):
                continue
            columns.row(place, row)
            read = {column: row[column] for _, column, _ in columns.locate(row)}
            try:
                file.write(to_json(read | {_PLACE: place}) + "\n")
            except (TypeError, ValueError, RecursionError) as error:
                raise InputError(f"Row {place} of the cases: {error}.") from None
            places.append(place)
    if not places:
        raise InputError("There are no cases: give at least one row.")
    needed = {*columns.required, *columns.mapped, *suite.changed(require=None).required} - {"id"}
    for name in columns.lacking(needed):
        setting = "metadata=[…]" if name.startswith("metadata.") else f'fields={{"{name}": …}}'
        raise InputError(
            f'The cases have no column "{columns.of_field[name]}". Their columns: '
            f"{', '.join(list(columns.names)[:40])}. Name it with {setting}."
        )
    return places


def _build(store: Store, suite: Suite, places: list[int], progress: Progress) -> str:
    """Great Expectations is left out: it takes seconds, and there is no stored set to guard."""
    day = suite.start
    pull(store, suite, window_for(suite, day, day), lambda *_: None, Progress())
    for reject in store.select(REJECTS, NAME).rows():
        place = places[int(reject["location"].rpartition(":")[2]) - 1]
        raise InputError(f"Row {place} of the cases: {reject['reason']}. Mend it, or drop it.")
    alike = paraphrase_finder(store, suite, progress)
    dataset = publish_dataset(store, suite, day, lambda *_: None, progress, alike)
    if tied := len(dataset.awaiting_review):
        progress.note(
            f"It leaves out {count(tied, 'case')} whose rows have the same input and context but "
            "disagree on expected."
        )
    if not len(dataset.cases):
        raise InputError("No case is left: rows with the same input disagree on expected.")
    if repeats := len(places) - len(dataset.cases) - tied:
        progress.note(
            f"It merges {count(repeats, 'row')} into another with the same input and context, "
            "so each case counts once. To ask a case several times, set trials."
        )
    return dataset.version


@contextmanager
def _sharing_answers(store: Store, suite: Suite, fresh: bool) -> Iterator[None]:
    """A store is used once, so that no earlier call's cases have a say in this one's families."""
    with store.transaction() as transaction:
        for keys, rows in list(_paid_for.values()):
            if not (fresh and keys["purpose"] == ANSWERING):
                # Under no candidate's name, they are borrowed, and the latest answer counts.
                borrowed: dict[str, Any] = keys | {"candidate": None}
                transaction.write(ANSWERS, NAME, rows, **borrowed)
    try:
        yield
    finally:
        with asking_lock(store, NAME, Progress()):  # It commits what an interrupt left.
            for one in store.select(ANSWERS, NAME).singles():
                keys = one.files[0].keys
                asked = suite.candidates.get(keys["candidate"])
                if keys["purpose"] != ANSWERING or (asked and asked.is_versioned):
                    _paid_for.setdefault(keys["journal"], (keys, one.arrow()))
