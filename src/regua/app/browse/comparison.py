"""Two dev runs: what the second fixed and broke, and how their answers differ."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from regua.analysis.compare import Comparison, compare_runs, flips_of
from regua.analysis.difference import Paired
from regua.app.browse.grid import read_cells
from regua.app.browse.paging import Page, page_of
from regua.common.errors import ReguaError
from regua.evaluation.changes import SettingsDiff, settings_diff
from regua.evaluation.results.dev_runs import open_runs
from regua.evaluation.results.finished import (
    RunResult,
    current_runs,
    find_run,
    newest,
    runs_by_settings,
)
from regua.evaluation.results.regrade import regraded
from regua.review.tables import Row, fetch
from regua.store.memo import remembered
from regua.store.store import Store
from regua.store.tables.feedback import ERASURES
from regua.store.tables.runs import TRIALS
from regua.suite.model import Suite

_RUNS_OFFERED, _EDITS_OFFERED = 200, 5

Marked = list[tuple[str, bool]]
"""Pieces of a text, and whether the other text lacks each."""


@dataclass(frozen=True)
class Compared:
    comparison: Comparison
    counts: Counter[str]
    """Of cases of every origin, broken and fixed."""
    page: Page
    settings: SettingsDiff


def run_names(store: Store, suite: Suite) -> list[str]:
    keys = sorted(
        (f.keys["day"], f.keys["candidate"]) for f in current_runs(store, suite.name).files
    )
    latest = (newest(current_runs(store, suite.name, candidate=n)) for n in suite.candidates)
    edited = [
        f"{run.candidate}~{edits}"
        for run in filter(None, latest)
        for edits in range(1, len(runs_by_settings(store, suite, run)))[:_EDITS_OFFERED]
    ]
    return edited + [f"{candidate}@{day}" for day, candidate in keys[::-1][:_RUNS_OFFERED]]


def read_comparison(
    store: Store, suite: Suite, base: str, other: str, change: str, number: int
) -> Compared | str:
    """Or why the two cannot be compared."""
    try:
        runs = find_run(store, suite, base), find_run(store, suite, other)
        if runs[0].checks_fingerprint != runs[1].checks_fingerprint:
            with suppress(ReguaError):  # A command may have graded them again. A page does not.
                runs = regraded(store, suite, runs[0], None), regraded(store, suite, runs[1], None)
        shown = flips_between(store, suite, *runs, change, number)
        return replace(shown, comparison=replace(shown.comparison, asked_as=(base, other)))
    except ReguaError as error:
        return str(error)


def flips_between(
    store: Store, suite: Suite, base: RunResult, run: RunResult, change: str = "", number: int = 1
) -> Compared:
    def read() -> tuple[Comparison, list[Row]]:
        [comparison] = compare_runs(store, base, [run], in_full=True)
        nothing = Paired.of({})  # What is remembered holds no case's text.
        return replace(comparison, paired=nothing), flips_of(comparison)

    files = [store.select(TRIALS, suite.name, run_id=one.run_id) for one in (base, run)]
    files.append(store.select(ERASURES, suite.name))  # Slices and classes have names.
    comparison, flipped = remembered(("flips", base.run_id, run.run_id), files, None, read)
    page = page_of([row for row in flipped if change in ("", row["change"])], number)
    ids = [row["case_id"] for row in page.rows]
    with open_runs(store, suite.name, run.dataset_version, [base, run]) as database:
        cells = read_cells(database, ids)
        query = "FROM cases WHERE case_id IN (SELECT unnest($ids))"
        cases = {row["case_id"]: row for row in fetch(database, query, ids=[*ids, ""])}
    rows = []
    for row in page.rows:
        sides = [cells[one.run_id, row["case_id"]] for one in (base, run)]
        marked = text_difference(*(side["output"] for side in sides))
        both = [side | {"marked": pieces} for side, pieces in zip(sides, marked, strict=True)]
        rows.append(cases[row["case_id"]] | row | {"sides": both})
    counts = Counter(row["change"] for row in flipped)
    return Compared(comparison, counts, replace(page, rows=rows), settings_diff(store, base, run))


def text_difference(old: str, new: str) -> tuple[Marked, Marked]:
    """Word by word."""
    before, after = (re.findall(r"\w+\s*|\W\s*", text) for text in (old, new))
    steps = SequenceMatcher(None, before, after).get_opcodes()
    return (
        [("".join(before[i:j]), step != "equal") for step, i, j, _, _ in steps if i < j],
        [("".join(after[i:j]), step != "equal") for step, _, _, i, j in steps if i < j],
    )
