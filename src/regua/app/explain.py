"""Says why a dev run fails, or what a change broke. It calls no model."""

from dataclasses import asdict, dataclass
from typing import Any

from regua.analysis.compare import compare_runs
from regua.analysis.explain.groups import Grouped, Part, group_failures, open_failures
from regua.analysis.explain.reasons import Reason, commonest_reasons
from regua.analysis.explain.suspects import Suspect, suspect_labels
from regua.common.errors import IncompleteError, InputError
from regua.common.progress import Progress
from regua.common.wording import count
from regua.evaluation.results.finished import RunResult, find_run, run_by_id
from regua.evaluation.results.regrade import regraded
from regua.review.tables import Row, fetch
from regua.store.store import Store
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

_CASES_TO_READ = 5
_EXAMPLES = """
    SELECT case_id, trial, input, expected, output, min(check_name) AS check_name,
           arg_min(reason, check_name) AS reason
    FROM (SELECT *, failed_trial AS trial FROM known WHERE case_id IN (SELECT unnest($ids)))
        JOIN responses USING (case_id, trial) JOIN scores USING (case_id, trial)
    WHERE status = 'fail' GROUP BY ALL"""


@dataclass(frozen=True)
class Explanation:
    run: RunResult
    base: RunResult | None
    names: tuple[str, str | None]
    """How a person named the run, and the one that it is held against."""
    grouped: Grouped
    reasons: list[Reason]
    suspects: list[Suspect]
    read: dict[str, Row]
    """The first few failing cases of each group, by their ids."""

    def examples(self, part: Part) -> list[Row]:
        return [self.read[case] for case in part.case_ids[:_CASES_TO_READ] if case in self.read]

    @property
    def headline(self) -> str:
        (name, against), found = self.names, self.grouped
        cases = count(found.n_cases, "dev case")
        did = f"broke {found.failed:,} of the {cases} that {against} passes"
        return f"{name} {did if against else f'fails {found.failed:,} of {cases}'}."

    @property
    def conclusion(self) -> str:
        found = self.grouped
        if not found.groups:
            return "No group of cases fails more than chance would explain." * bool(found.failed)
        explained = found.failed - found.rest.failed
        groups = f"{count(len(found.groups), 'group')} account{'s' * (len(found.groups) == 1)}"
        rest = f"{found.rest.failed:,} remain{'s' * (found.rest.failed == 1)} unexplained"
        more = ", and there are more groups among those" * found.has_more
        return f"{groups} for {explained:,} of them. {rest}{more}."

    @property
    def caveat(self) -> str:
        if not (n := self.grouped.unresolved):
            return ""
        return f"That leaves out {count(n, 'case')} with only errors or skips, which may fail too."

    def summary(self) -> dict[str, Any]:
        found, own = self.grouped, ("suite", "candidate", "run_id", "day", "dataset_version")
        return {name: getattr(self.run, name) for name in own} | {
            "against": self.base and self.base.run_id,
            "n_cases": found.n_cases,
            "failed": found.failed,
            "unresolved": found.unresolved,
            "groups": [
                asdict(group) | {"rest_rate": found.rest.rate, "examples": self.examples(group)}
                for group in found.groups
            ],
            "unexplained": found.rest.failed,
            "rest": asdict(found.rest),
            "has_more": found.has_more,
            "reasons": [asdict(reason) for reason in self.reasons],
            "suspect_labels": [asdict(suspect) for suspect in self.suspects],
        }


def explain(
    store: Store,
    suite: Suite,
    name: str,
    against: str | None = None,
    regrading: Progress | None = None,
) -> Explanation:
    """With `regrading`, two runs of different checks are graded again, if that calls no model."""
    run, base = _dev_run(store, suite, name), _dev_run(store, suite, against) if against else None
    if base:
        run, base = _alike(store, suite, run, base, regrading)
    with open_failures(store, run, base) as database:
        grouped = group_failures(database)
        parts = (*grouped.groups, grouped.rest)
        ids = [case for part in parts for case in part.case_ids[:_CASES_TO_READ]]
        read = {row["case_id"]: row for row in fetch(database, _EXAMPLES, ids=[*ids, ""])}
        reasons = commonest_reasons(database, suite)
    if not grouped.n_cases:
        what = f"that {against} passes " * bool(base)
        raise IncompleteError(f"{name} has no case {what}on which a trial passed or failed.")
    suspects = [] if base else suspect_labels(store, suite, run)
    return Explanation(run, base, (name, against), grouped, reasons, suspects, read)


def groups_of(store: Store, run_id: str) -> Grouped:
    with open_failures(store, run_by_id(store, run_id)) as database:
        return group_failures(database)


def _dev_run(store: Store, suite: Suite, name: str) -> RunResult:
    if store.select(RESULTS, suite.name, run_id=name, split="heldout"):
        raise InputError(f"{name} is a held-out run, and only dev cases are explained.")
    return find_run(store, suite, name)


def _alike(
    store: Store, suite: Suite, run: RunResult, base: RunResult, regrading: Progress | None
) -> tuple[RunResult, RunResult]:
    """Both, as graded by the same checks."""
    if run == base:
        raise InputError(
            "Those name the same run. For an earlier one, write CANDIDATE~1 or CANDIDATE@DAY."
        )
    if run.checks_fingerprint != base.checks_fingerprint:
        free = None if any(grader.models for grader in suite.graders.values()) else regrading
        try:
            run, base = (regraded(store, suite, one, free) for one in (run, base))
        except IncompleteError:
            raise IncompleteError(
                "The two runs were graded by different checks. First run: regua compare "
                f"{suite.name} {base.run_id} {run.run_id}"
            ) from None
    compare_runs(store, base, [run])  # It says so if they have no case in common.
    return run, base
