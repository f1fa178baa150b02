"""What the gate would have seen with the other answers that the same system gave that day.

Asking again until a candidate is lucky, or its baseline unlucky, proves nothing. Neither does
dropping the cases that it broke. So a pass has to hold with every attempt of the day in the place
of the latest, whatever name or dataset version the attempt had. A try is an attempt too, if its
answers were then thrown away by asking afresh.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from regua.analysis.gate.runs import GateRuns
from regua.common.values import from_json
from regua.evaluation.results.finished import RunResult, read_results
from regua.evaluation.results.tallies import ALL, Slice, Tallies, Tally
from regua.evaluation.runs import read_runs
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.candidates import TRIED
from regua.store.tables.runs import RESPONSES, RESULTS, RUNS, SCORES, TRIALS

_RESOLVED = ("pass", "fail")

# Where a case has changed, the same words again are no other answer: its new verdict stands.
_DIFFERENCES = """
    WITH answered AS (
        SELECT run_id, responses.day, case_id, trial, case_hash, asked_at, answer_id,
               hash(output, context, transcript, outcome, finish_reason) AS said
        FROM responses JOIN trials USING (run_id, case_id, trial) WHERE error IS NULL),
    latest AS (FROM answered WHERE run_id = $run_id),
    planned AS (SELECT DISTINCT case_id, case_hash FROM trials WHERE run_id = $run_id),
    compared AS (
        SELECT other.*, planned.case_hash = other.case_hash AS is_unchanged,
               planned.case_id IS NULL AS is_dropped,
               other.answer_id IS NOT NULL AND other.answer_id IS DISTINCT FROM latest.answer_id
                   AND (is_unchanged OR other.said IS DISTINCT FROM latest.said) AS is_other
        FROM answered other LEFT JOIN planned USING (case_id)
            LEFT JOIN latest USING (case_id, trial)
        WHERE other.run_id <> $run_id AND (other.day = $day OR other.asked_at::DATE = $day))
    SELECT run_id,
           coalesce(list(answer_id ORDER BY answer_id) FILTER (is_other AND is_unchanged), []),
           coalesce(list(DISTINCT case_id) FILTER (is_other AND NOT is_unchanged), []),
           coalesce(list(DISTINCT case_id) FILTER (is_dropped AND day = $day), []),
           coalesce(list(answer_id ORDER BY answer_id) FILTER (is_other AND NOT is_unchanged), [])
    FROM compared GROUP BY run_id ORDER BY run_id"""


class _Case(NamedTuple):
    tally: Tally
    statuses: dict[Slice, dict[int, str]]
    """Of each trial, for the whole case and for each check."""


@dataclass(frozen=True)
class Attempt:
    """Another run of the same fingerprint on the same day, and how it differs from the latest."""

    run: RunResult
    answers: frozenset[str]
    """Its other answers to cases that have not changed since."""
    changed: frozenset[str]
    """The cases that have changed since, and that it answered differently."""
    dropped: frozenset[str]
    tried: dict[str, _Case] | None = None
    """The verdicts of a try, which has no run to read them from."""


@dataclass(frozen=True)
class Alternative:
    """The tallies of both runs, with an earlier attempt in the place of the latest."""

    earlier: list[RunResult]
    of_run: Tallies
    of_base: Tallies | None
    of_current_cases: Tallies
    """`of_run` without the cases that have been dropped: a floor is about today's cases."""
    n_dropped: int


def attempts_of(runs: GateRuns, run: RunResult) -> list[Attempt]:
    if not (files := runs_of_that_day(runs.store, run)):
        return []
    others = {other.run_id: other for other in read_results(files)}
    tables = {
        table.name: runs.store.select(table, run.suite).where(
            lambda file: file.keys["run_id"] == run.run_id or file.keys["run_id"] in others
        )
        for table in (RESPONSES, TRIALS)
    }
    with runs.store.sql(**tables) as database:
        rows = database.execute(_DIFFERENCES, {"run_id": run.run_id, "day": run.day}).fetchall()
    found = {
        (others[run_id].dataset_version, tuple(map(frozenset, sets))): others[run_id]
        for run_id, *sets in rows
    }
    return [Attempt(other, sets[0], sets[1], sets[2]) for (_, sets), other in found.items()]


def tries_of(runs: GateRuns, run: RunResult) -> list[Attempt]:
    """The day's tries of its fingerprint that had other answers. Tries share their answers until
    the candidate is asked afresh, so those between two such times are one attempt."""
    alike = {name: getattr(run, name) for name in ("candidate_fingerprint", "checks_fingerprint")}
    files = runs.store.select(TRIED, run.suite, day=run.day, **alike)
    if run.split != "dev" or not files:
        return []
    responses = runs.store.select(RESPONSES, run.suite, run_id=run.run_id)
    used, cases = (
        set(responses.arrow(["answer_id"])["answer_id"].to_pylist()),
        runs.tallies(run)[ALL],
    )
    found: dict[str | None, tuple[RunResult, set[str], dict[str, _Case]]] = {}
    for one in files.singles():
        keys = one.files[0].keys
        for row in one.rows(["case_id", "trial", "case_hash", "answer_id", "status", "statuses"]):
            tally = cases.get(row["case_id"])
            is_unchanged = tally and tally.case_hash == row["case_hash"] and row["trial"] <= tally.n
            if tally and is_unchanged and row["answer_id"] and row["answer_id"] not in used:
                named = replace(run, run_id=keys["run_id"], candidate=keys["candidate"])
                _, answers, tried = found.setdefault(keys["fresh_since"], (named, set(), {}))
                answers.add(row["answer_id"])
                statuses = tried.setdefault(row["case_id"], _Case(tally, {})).statuses
                checks = {("check", n): status for n, status in from_json(row["statuses"]).items()}
                for key, status in ({ALL: row["status"]} | checks).items():
                    statuses.setdefault(key, {})[row["trial"]] = status
    none = frozenset[str]()
    return [
        Attempt(named, frozenset(ids), none, none, tried) for named, ids, tried in found.values()
    ]


def runs_of_that_day(store: Store, run: RunResult) -> Selection:
    """The other runs of its fingerprint: of its day, or begun on that day for an earlier one."""
    fingerprint = run.candidate_fingerprint
    same = store.select(RESULTS, run.suite, split=run.split, candidate_fingerprint=fingerprint)
    return same.where(
        lambda file: (
            file.keys["run_id"] != run.original_id
            and "+" not in file.keys["run_id"]
            and (
                file.keys["day"] == run.day.isoformat()
                or (not run.backfilled and file.keys["run_id"].startswith(f"r_{run.day:%Y%m%d}"))
            )
        )
    )


def unfinished_attempts(store: Store, run: RunResult) -> list[str]:
    """The names under which its fingerprint was asked afresh that day, after every finished run."""
    finished = [run.run_id, *(file.keys["run_id"] for file in runs_of_that_day(store, run).files)]
    begun = store.select(RUNS, run.suite, day=run.day, split=run.split)
    return [
        other.candidate
        for other in read_runs(begun.where(lambda file: file.keys["run_id"] > max(finished)))
        if other.candidate_fingerprint == run.candidate_fingerprint
        and other.fresh_since
        and (other.candidate != run.candidate or other.attempt > run.attempt)
    ]


def alternatives(runs: GateRuns, run: RunResult, base: RunResult | None) -> Iterator[Alternative]:
    """Each attempt of the candidate with each of the baseline, but for the latest two."""
    own, theirs = (
        [*attempts_of(runs, one), *tries_of(runs, one)] if one else [] for one in (run, base)
    )
    reader, base_versions = _Reader(runs), {other.run.dataset_version for other in theirs}
    for mine, other in product([None, *own], [None, *theirs]):
        # A changed case may be another question, so it is put back for both runs at once.
        changed = dropped = frozenset[str]()
        is_alone = mine and not other and mine.run.dataset_version not in base_versions
        if mine and other and mine.run.dataset_version == other.run.dataset_version:
            changed, dropped = mine.changed | other.changed, mine.dropped
        elif mine and is_alone:
            changed, dropped = mine.changed, mine.dropped if base else dropped
        elif not all(attempt.answers for attempt in (mine, other) if attempt):
            continue
        earlier = [one.run for one in (mine, other) if one and (one.answers or changed or dropped)]
        if not earlier:
            continue
        of_base = reader.overlaid(base, other, changed | dropped) if base else None
        # Only a dropped case that the baseline has run can show a loss.
        dropped = dropped.intersection(of_base[ALL] if of_base else ())
        of_run = reader.overlaid(run, mine, changed | dropped)
        current = {
            key: {case: tally for case, tally in cases.items() if case not in dropped}
            for key, cases in of_run.items()
        }
        yield Alternative(earlier, of_run, of_base, current, len(dropped))


class _Reader:
    def __init__(self, runs: GateRuns) -> None:
        self._runs = runs
        self._cases: dict[str, dict[str, _Case]] = {}

    def overlaid(
        self, run: RunResult, attempt: Attempt | None, put_back: frozenset[str]
    ) -> Tallies:
        """What the attempt left unresolved keeps its latest verdict: an outage proves nothing."""
        if attempt is None or not (attempt.answers or put_back):
            return self._runs.tallies(run)
        latest, tallies = self._read(run), defaultdict[Slice, dict[str, Tally]](dict)
        cases = dict(latest)
        for case_id, old in (attempt.tried or self._read(self._runs.graded(attempt.run))).items():
            new = latest.get(case_id)
            is_same = bool(new and new.tally.case_hash == old.tally.case_hash)
            if is_same or case_id in put_back:
                statuses = {key: dict(of) for key, of in new.statuses.items()} if new else {}
                for key, trials in old.statuses.items():
                    resolved = {n: status for n, status in trials.items() if status in _RESOLVED}
                    if resolved:
                        statuses[key] = statuses.get(key, {}) | resolved
                if ALL in statuses:
                    cases[case_id] = _Case((new or old).tally, statuses)
        for case_id, (tally, statuses) in cases.items():
            for key, trials in statuses.items():
                seen = Counter(trials.values())
                tallies[key][case_id] = tally._replace(
                    n=len(trials), passed=seen["pass"], failed=seen["fail"], skipped=seen["skipped"]
                )
        return dict(tallies)

    def _read(self, run: RunResult) -> dict[str, _Case]:
        if run.run_id not in self._cases:
            cases = {case: _Case(t, {}) for case, t in self._runs.tallies(run)[ALL].items()}
            for table, named in ((TRIALS, []), (SCORES, ["check_name"])):
                files = self._runs.store.select(table, run.suite, run_id=run.run_id)
                for row in files.rows(["case_id", "trial", "status", *named]):
                    key = ("check", row["check_name"]) if named else ALL
                    cases[row["case_id"]].statuses.setdefault(key, {})[row["trial"]] = row["status"]
            self._cases[run.run_id] = cases
        return self._cases[run.run_id]
