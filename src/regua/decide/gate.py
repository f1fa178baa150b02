"""Decides from stored runs whether a candidate may ship."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from regua.decide.compare import SLICED_BY, Comparison, compare, failures, flipped_cases
from regua.decide.gap import Gap, gap_of
from regua.decide.rules import (
    GateVerdict,
    Rule,
    completeness_rule,
    critical_rule,
    floor_rule,
    margin_rule,
    overall,
)
from regua.decide.trust import distrust, with_distrust
from regua.errors import IncompleteError, InputError
from regua.results.finished import Finished, Tallies, find_run, read_finished, read_tallies
from regua.stats.rates import Interval
from regua.store.store import Store
from regua.store.tables.runs import RELIABILITY, RESULTS
from regua.suite.borrowing import with_model
from regua.suite.model import Suite
from regua.versions.published import resolve_version


@dataclass(frozen=True)
class Decision:
    suite: str
    candidate: str
    rules: list[Rule]
    run: Finished | None = None
    comparison: Comparison | None = None
    broken: list[dict[str, Any]] = field(default_factory=list)
    """Dev cases to read: those that fail a critical check, and then those that got worse."""
    gap: Gap | None = None

    @property
    def verdict(self) -> GateVerdict:
        return overall(self.rules)

    @property
    def runs(self) -> list[Finished]:
        """The candidate's, and the baseline's."""
        return [run for run in (self.run, self.comparison.base if self.comparison else None) if run]

    @property
    def reason(self) -> str:
        deciding = (rule for rule in self.rules if rule.verdict == self.verdict)
        return " ".join(f"{rule.name}: {rule.reason}" for rule in deciding)

    def summary(self) -> dict[str, Any]:
        shown = ("name", "verdict", "reason", "cases_needed")
        return {
            "suite": self.suite,
            "candidate": self.candidate,
            "verdict": self.verdict,
            "attempts": self.run and self.run.attempt,
            "rules": [{name: getattr(rule, name) for name in shown} for rule in self.rules],
            "result": self.run and asdict(self.run),
            "comparison": self.comparison and self.comparison.row(),
            "broken": self.broken,
            "gap": self.gap and asdict(self.gap),
        }


def require_rules(suite: Suite) -> None:
    if not suite.has_gate:
        raise InputError(
            f"{suite.name} has no gate. Set gate.margin or gate.floor, or make a check critical."
        )
    if suite.gate.margin is not None and not (suite.baseline or suite.gate.pin):
        raise InputError(f"The margin of {suite.name} needs a baseline, or gate.pin.")


def gate_latest(
    store: Store, suite: Suite, name: str, split: str, baseline: str | None
) -> Decision:
    """Gates a candidate's latest run. `baseline` names a run in place of the suite's own."""
    suite = suite.changed(gate=suite.gate.changed(pin=baseline)) if baseline else suite
    require_rules(suite)
    try:
        run, base = find_run(store, suite, name, split), find_baseline(store, suite, split)
    except IncompleteError as error:
        return undecided(suite, name, str(error))
    problems = list(stale(suite, run))
    if run.dataset_version != (latest := resolve_version(store, suite.name)):
        problems.append(f"{run.candidate} ran on {run.dataset_version}, and now there is {latest}.")
    if base and base.run_id != run.run_id and not suite.gate.pin:
        problems += stale(suite, base)
    if problems:
        again = f"Run again: regua run {suite.name}{' --heldout' * (split != 'dev')}"
        return undecided(suite, run.candidate, " ".join([*problems, again]), run)
    return decide(store, suite, run, base, distrust(store, suite))


def find_baseline(store: Store, suite: Suite, split: str) -> Finished | None:
    """Without a margin the gate can do without one, and is only stricter for it."""
    name = suite.gate.pin or suite.baseline
    try:
        return find_run(store, suite, name, split) if name else None
    except IncompleteError:
        if suite.gate.margin is None:
            return None
        raise


def undecided(suite: Suite, name: str, reason: str, run: Finished | None = None) -> Decision:
    return Decision(suite.name, name, [Rule("current", GateVerdict.INCONCLUSIVE, reason)], run)


def stale(suite: Suite, run: Finished) -> Iterator[str]:
    """Why a run no longer speaks for the suite as it is now."""
    candidate = with_model(suite, run.candidate).candidate(run.candidate)
    if suite.fingerprint_of(candidate) != run.candidate_fingerprint:
        yield f"{run.candidate} has been edited since it ran."
    if suite.checks_fingerprint() != run.checks_fingerprint:
        yield f"The checks have been edited since {run.candidate} ran."
    if suite.trials != run.trials:
        yield f"{run.candidate} ran {run.trials} trials a case, and the suite asks {suite.trials}."


def decide(
    store: Store, suite: Suite, run: Finished, base: Finished | None, distrusted: list[Rule]
) -> Decision:
    """For runs that are known to be current."""
    if base and base.checks_fingerprint != run.checks_fingerprint:
        reason = (
            f"The baseline's run {base.run_id} was graded by other checks. Regrade or unpin it."
        )
        return undecided(suite, run.candidate, reason, run)
    of_base = read_tallies(store, base, *SLICED_BY) if base else None
    rules, comparison = _apply(store, suite, run, base, of_base)
    for earlier in _earlier_attempts(store, run) if overall(rules) == GateVerdict.PASS else ():
        verdict = overall(_apply(store, suite, earlier, base, of_base)[0])
        if verdict == GateVerdict.FAIL or (verdict != GateVerdict.PASS and not earlier.unresolved):
            reason = (
                f"This is attempt {run.attempt}, and attempt {earlier.attempt} of the same "
                f"candidate did not pass. Asking until it does proves nothing: raise trials."
            )
            rules.append(Rule("attempts", GateVerdict.INCONCLUSIVE, reason))
            break
    if not with_model(suite, run.candidate).candidate(run.candidate).is_versioned:
        reason = f"{run.candidate} has no version. Add version: [its files], or ${{GIT_SHA}}."
        rules.append(Rule("current", GateVerdict.INCONCLUSIVE, reason))
    broken = [row for rule in rules for row in failures(store, run, rule.case_ids, rule.check)]
    flipped = flipped_cases(store, comparison) if comparison else []
    listed = {row["case_id"] for row in broken}
    broken += [
        row for row in flipped if row.pop("change") == "broken" and row["case_id"] not in listed
    ]
    dormant = [
        Rule(f"optional {name}", GateVerdict.PASS, f"It took no part, since {variable} is not set.")
        for name, variable in suite.dormant.items()
    ]
    return Decision(
        suite.name,
        run.candidate,
        with_distrust(rules, distrusted) + dormant,
        run,
        comparison,
        broken,
        gap_of(store, run),
    )


def _apply(
    store: Store, suite: Suite, run: Finished, base: Finished | None, of_base: Tallies | None
) -> tuple[list[Rule], Comparison | None]:
    of_run, gate = read_tallies(store, run, *SLICED_BY), suite.gate
    rules, comparison = [], None
    if base and of_base and base.run_id != run.run_id:
        try:
            comparison = compare(base, of_base, run, of_run)
        except IncompleteError as error:
            rules.append(Rule("current", GateVerdict.INCONCLUSIVE, str(error)))
    if comparison and gate.margin is not None:
        rules.append(margin_rule(comparison.whole, gate.margin))
        if comparison.whole.origin != run.origin:
            reason = "The baseline ran on none of these production cases."
            rules.append(Rule("current", GateVerdict.INCONCLUSIVE, reason))
    if gate.floor is not None:
        rules.append(floor_rule(*_floored(store, run, gate.k), run.n_cases, gate.floor))
    rules += [critical_rule(n, of_run, of_base) for n, c in suite.checks.items() if c.critical]
    if not rules:
        reason = f"{run.candidate} is the baseline itself. Name an earlier run with --baseline."
        rules.append(Rule("margin", GateVerdict.INCONCLUSIVE, reason))
    return [*rules, completeness_rule(of_run)], comparison


def _floored(store: Store, run: Finished, k: int) -> tuple[str, tuple[float, float], Interval]:
    if k == 1:
        return "Pass rate", (run.pass_rate, run.pass_rate_max), run.interval
    row = next(r for r in store.select(RELIABILITY, run_id=run.run_id).rows() if r["k"] == k)
    rate, interval = row["pass_all_k"], Interval(row["pass_all_k_low"], row["pass_all_k_high"])
    return f"pass^{k}", (rate, interval.high if run.unresolved else rate), interval


def _earlier_attempts(store: Store, run: Finished) -> list[Finished]:
    """The last run of each. An attempt's earlier runs only had more errors."""
    same = ("day", "split", "candidate", "candidate_fingerprint", "dataset_version")
    keys = {name: getattr(run, name) for name in (*same, "checks_fingerprint")}
    runs = read_finished(store.select(RESULTS, run.suite, **keys)) if run.attempt > 1 else []
    return list({one.attempt: one for one in runs if one.attempt < run.attempt}.values())
