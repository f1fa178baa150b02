"""Gives a run one response for every planned trial, asking only for what it has to."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from regua.candidates.base import LiveCandidate
from regua.candidates.recorded import RecordedCandidate
from regua.errors import IncompleteError
from regua.progress import Progress
from regua.responses.answers import (
    ANSWERING,
    Reusable,
    asking_lock,
    commit_journals,
    open_journal,
    reusable_answers,
)
from regua.responses.asking import ask_all
from regua.responses.budget import Meter, spent_today
from regua.responses.plan import Planned, planned_trials, unanswered
from regua.responses.preflight import preflight
from regua.responses.replay import replay
from regua.responses.runs import Launch, Run, plan_run
from regua.store.store import Store
from regua.store.tables.runs import ANSWER, ANSWERS, RESPONSES
from regua.store.transaction import Writer
from regua.suite.model import Suite
from regua.versions.looks import log_look
from regua.versions.published import StoredCases

_PLAN = pa.schema(
    {"case_id": pa.string(), "trial": pa.int64(), "key": pa.string(), "error": pa.string()}
)


@dataclass(frozen=True)
class Collected:
    run: Run
    n_trials: int
    n_asked: int
    stopped: str | None


def collect_responses(
    store: Store, suite: Suite, day: date, name: str, launch: Launch, progress: Progress
) -> Collected:
    preflight(suite, [name])
    candidate = suite.candidate(name)
    with asking_lock(store, suite.name, progress):
        commit_journals(store, suite.name)
        run = plan_run(store, suite, day, name, launch)
        cases = StoredCases(store, suite, run.dataset_version, run.split)
        if not (n_cases := len(cases.arrow())):
            raise IncompleteError(
                f"{run.dataset_version} of {suite.name} has no {run.split} cases. "
                "Add cases, or pin a source with split."
            )
        if run.heldout:
            detail = f"{name} on {run.dataset_version}"
            log_look(store, suite, "run", detail, launch.reason, launch.began.isoformat())
        with store.transaction() as transaction:
            run.record(transaction)
        asked, stopped = 0, None
        with store.transaction() as transaction:
            responses = run.writer(transaction, RESPONSES)
            if isinstance(candidate, RecordedCandidate):
                responses.extend(replay(store, suite, run, candidate, progress))
            else:
                assert isinstance(candidate, LiveCandidate)
                asked, stopped = _ask(store, suite, run, candidate, cases, responses, progress)
            responses.keys["stopped"] = stopped
    return Collected(run, n_cases * run.trials, asked, stopped)


def _ask(
    store: Store,
    suite: Suite,
    run: Run,
    candidate: LiveCandidate,
    cases: StoredCases,
    responses: Writer,
    progress: Progress,
) -> tuple[int, str | None]:
    reusable = reusable_answers(store, run)
    plan = _tabulate(planned_trials(candidate, cases, suite))
    missing = {key for key in plan["key"].to_pylist() if key and key not in reusable.answer_ids}
    stopped = None
    if missing:
        own = spent_today(store, suite.name, candidate=run.candidate, purpose=ANSWERING)
        usual = 0.0 if candidate.known_price() else own.usd / max(own.calls, 1)
        meter = Meter(suite.budget, spent_today(store, suite.name), usual)
        progress.start(f"{suite.name} {run.day} {run.candidate}", len(missing))
        trials = unanswered(planned_trials(candidate, cases, suite), missing)
        try:
            with closing(
                open_journal(store, suite.name, run.keys | {"purpose": ANSWERING})
            ) as journal:
                stopped = asyncio.run(
                    ask_all(
                        suite,
                        candidate,
                        trials,
                        meter,
                        journal.append,
                        progress,
                        as_episodes=suite.has_episodes,
                    )
                )
        finally:
            progress.finish()
        commit_journals(store, suite.name)
    _assemble(store, run, plan, reusable, responses, stopped)
    return run.files(store, ANSWERS).n_rows, stopped


def _tabulate(planned: Iterator[Planned]) -> pa.Table:
    """The plan without its requests, which would take memory in step with their size."""
    batches = []
    while chunk := list(islice(planned, 1024)):
        columns = [[getattr(trial, name) for trial in chunk] for name in _PLAN.names]
        batches.append(pa.record_batch(columns, schema=_PLAN))
    return pa.Table.from_batches(batches, _PLAN)


def _assemble(
    store: Store,
    run: Run,
    plan: pa.Table,
    reusable: Reusable,
    responses: Writer,
    stopped: str | None,
) -> None:
    new = run.files(store, ANSWERS)
    ids = reusable.answer_ids
    kept = pa.table(
        [pa.array(ids.keys(), pa.string()), pa.array(ids.values(), pa.string())], ["key", "id"]
    )
    every = replace(new, files=reusable.files.files + new.files)
    with store.sql(plan=plan, kept=kept, new=new) as database:
        chosen = database.sql("""
            SELECT plan.*, coalesce(kept.id, new.answer_id) AS answer_id,
                   kept.id IS NOT NULL AS reused
            FROM plan LEFT JOIN kept USING (key) LEFT JOIN new ON new.request_key = plan.key
            ORDER BY plan.case_id, trial""").to_arrow_table()
    for answers, rows in every.lookup("answer_id", chosen, [column.name for column in ANSWER]):
        own = {name: rows[name] for name in ("case_id", "trial", "reused", "answer_id")}
        own["missing"] = pa.repeat(False, len(rows))
        responses.extend(
            pa.table(own | dict(zip(answers.column_names, answers.columns, strict=True)))
        )
    for row in chosen.filter(pc.field("answer_id").is_null()).to_pylist():
        responses.add(row | {"error": row["error"] or f"not asked: {stopped}"})
