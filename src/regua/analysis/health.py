"""Signs that a suite, or a model under it, needs a person's attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from regua.analysis.compare import compare_runs, flipped_cases
from regua.analysis.contamination import paraphrase_drop
from regua.calls.llm import LanguageModel
from regua.common import clock
from regua.common.errors import IncompleteError
from regua.common.wording import count
from regua.evaluation.results.finished import RunResult, current_runs, newest, read_results
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.runs import RESULTS, TRIALS
from regua.suite.model import Suite

HEALTH = {
    "not_saturated": "A capability suite still leaves its baseline room to improve.",
    "cases_passable": "Each case has been passed by some candidate in the last 30 days.",
    "no_drift": "The same candidate does no worse on unchanged cases than on earlier days.",
    "no_new_failures": "In a regression suite, no case fails that passed in the run before.",
    "no_contamination": "It does no worse on paraphrases than on their originals.",
    "model_supported": "Its model is not within 90 days of its deprecation date.",
}
_HISTORY = timedelta(days=30)
_NOTICE = timedelta(days=90)
_SATURATED = 0.9
# It is tested every day, and 5% would raise a false alarm every month or two.
_DRIFT_ALPHA = 0.01
_CASES_SHOWN = 20


@dataclass(frozen=True)
class Finding:
    """A warning, and where its cases are. Runs are named by their ids."""

    text: str
    cases: dict[str, str] | None = None
    """Filters of the run's cases."""
    broken_since: str | None = None
    case_id: str | None = None


def health_of(store: Store, suite: Suite, run: RunResult) -> dict[str, list[str]]:
    """The warnings of each kind, for a dev run."""
    return {kind: [one.text for one in own] for kind, own in findings_of(store, suite, run).items()}


def findings_of(
    store: Store, suite: Suite, run: RunResult, *, of_the_suite: bool = True
) -> dict[str, list[Finding]]:
    """`of_the_suite` adds what would be the same for each of the day's candidates."""
    return {
        "not_saturated": list(_saturation(suite, run)),
        "cases_passable": list(_never_passed(store, run) if of_the_suite else ()),
        "no_drift": list(_drift(store, run)),
        "no_new_failures": list(_new_failures(store, run) if suite.kind == "regression" else ()),
        "no_contamination": list(_contamination(store, suite, run)),
        "model_supported": [Finding(text) for text in _deprecation(suite, run)],
    }


def _recent(store: Store, run: RunResult) -> Selection:
    return store.select(
        RESULTS,
        run.suite,
        split="dev",
        off_schedule=False,
        checks_fingerprint=run.checks_fingerprint,
    ).where(lambda file: run.day - _HISTORY <= date.fromisoformat(file.keys["day"]) <= run.day)


def _saturation(suite: Suite, run: RunResult) -> Iterator[Finding]:
    speaks_for_suite = suite.baseline in (None, run.candidate)
    if suite.kind == "capability" and speaks_for_suite and run.ci_low >= _SATURATED:
        yield Finding(
            f"{run.candidate} passes {run.rate}, so {suite.name} can show little more gain. Set "
            "kind: regression, and start a suite of harder cases.",
            {"status": "fail"},
        )


def never_passed(store: Store, run: RunResult) -> list[str]:
    """The run's cases that two candidates or more have failed lately, and that none has passed."""
    ids = {file.keys["run_id"] for file in _recent(store, run).files}
    trials = store.select(TRIALS, run.suite, heldout=False).where(lambda f: f.keys["run_id"] in ids)
    with store.sql(trials=trials) as database:
        query = """
            SELECT case_id FROM trials GROUP BY case_id, case_hash
            HAVING NOT bool_or(status = 'pass') AND bool_or(run_id = $1)
                AND min(candidate) FILTER (status = 'fail')
                    < max(candidate) FILTER (status = 'fail')
            ORDER BY case_id"""
        return [case for (case,) in database.execute(query, [run.run_id]).fetchall()]


def _never_passed(store: Store, run: RunResult) -> Iterator[Finding]:
    if cases := never_passed(store, run):
        yield Finding(
            f"Cases that no candidate has passed: {len(cases):,}, such as {cases[0]}. "
            "A label or a check may be wrong.",
            {"status": "never passed"},
        )


def _drift(store: Store, run: RunResult) -> Iterator[Finding]:
    """Against the run before, for a sudden drop, and the oldest of a month, for a slow one."""
    if run.asked_at is None:
        return
    same = ("candidate", "candidate_fingerprint", "checks_fingerprint")
    files = current_runs(store, run.suite, **{name: getattr(run, name) for name in same})
    files = files.where(lambda file: date.fromisoformat(file.keys["day"]) >= run.day - _HISTORY)
    asked = run.asked_at.date()
    earlier = sorted(
        (one for one in read_results(files) if one.asked_at and one.asked_at.date() < asked),
        key=lambda one: (str(one.asked_at)[:10], one.day),
    )
    for base in dict.fromkeys(earlier[-1:] + earlier[:1]):
        try:
            [found] = compare_runs(store, base, [run], alpha=_DRIFT_ALPHA)
        except IncompleteError:
            continue
        if found.verdict == "worse":
            whole = found.whole
            yield Finding(
                f"{run.candidate} has drifted since {base.asked_at:%Y-%m-%d}: {whole.change} "
                f"points ({whole.change.interval()}) on {count(whole.n, 'unchanged case')}, with "
                "no change to it here.",
                broken_since=base.run_id,
            )
            return


def _new_failures(store: Store, run: RunResult) -> Iterator[Finding]:
    """Running again must not make them old: the run before is another day's, or another build's."""
    before = newest(
        _recent(store, run).where(
            lambda file: (
                file.keys["candidate"] == run.candidate
                and (file.keys["day"], file.keys["candidate_fingerprint"])
                != (run.day.isoformat(), run.candidate_fingerprint)
            )
        )
    )
    try:
        flipped = flipped_cases(store, compare_runs(store, before, [run])[0]) if before else []
    except IncompleteError:
        return
    broken = [row for row in flipped if row["change"] == "broken"]
    for row in broken[:_CASES_SHOWN]:
        # Dagster's logs are beyond a purge, so they get the id and not the text.
        yield Finding(
            f"{run.candidate} newly fails {row['check_name']} on {row['case_id']}.",
            case_id=row["case_id"],
        )
    if before and len(broken) > _CASES_SHOWN:
        command = f"regua compare {run.suite} {before.run_id} {run.run_id}"
        yield Finding(
            f"{len(broken) - _CASES_SHOWN:,} more are new failures. See: {command}",
            broken_since=before.run_id,
        )


def _contamination(store: Store, suite: Suite, run: RunResult) -> Iterator[Finding]:
    if (drop := paraphrase_drop(store, suite, run)) and drop.ci_high < 0:
        yield Finding(
            f"{run.candidate} does worse on paraphrases. It may know these cases by heart.",
            {"status": "fail", "origin": "synthetic"},
        )


def _deprecation(suite: Suite, run: RunResult) -> Iterator[str]:
    candidate = suite.candidates.get(run.candidate)
    if isinstance(candidate, LanguageModel) and (end := candidate.deprecation_date()):
        left = end - clock.today()
        if left <= _NOTICE:
            yield (
                f"{candidate.model} {'is' if left.days > 0 else 'was'} due to be retired on {end}. "
                f"Add its successor, and backfill it beside {run.candidate}."
            )
