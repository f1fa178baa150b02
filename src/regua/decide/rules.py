"""The gate's rules, each on numbers alone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from regua.decide.difference import Difference
from regua.results.finished import ALL, Tallies
from regua.stats.power import first_size
from regua.stats.rates import Interval, wilson, z_value
from regua.wording import count, percent, points, points_span, span


class GateVerdict(StrEnum):
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"


@dataclass(frozen=True)
class Rule:
    name: str
    verdict: GateVerdict
    reason: str
    cases_needed: int | None = None
    case_ids: tuple[str, ...] = ()
    check: str | None = None


def overall(rules: Iterable[Rule]) -> GateVerdict:
    """With no rule there is no evidence, and so no pass."""
    return min(
        (rule.verdict for rule in rules),
        key=list(GateVerdict).index,
        default=GateVerdict.INCONCLUSIVE,
    )


def margin_rule(whole: Difference, margin: float) -> Rule:
    found = f"{points(whole.diff)} points ({points_span(whole.ci_low, whole.ci_high)})"
    allowed = f"{margin * 100:g}"
    if whole.ci_low > -margin:
        return Rule("margin", GateVerdict.PASS, f"{found}: a loss of {allowed} is ruled out.")
    if whole.ci_high < 0:
        return Rule("margin", GateVerdict.FAIL, f"{found}: it is worse than the baseline.")

    def settles(cases: int) -> bool:
        worst, best = (replace(f, size=f.size * cases / whole.n) for f in (whole.worst, whole.best))
        return worst.z(-margin) > z_value() or best.z() < -z_value()

    needed = first_size(settles, whole.n)
    reason = f"{found}: a loss of {allowed} is neither shown nor ruled out."
    return Rule(
        "margin",
        GateVerdict.INCONCLUSIVE,
        reason + _advice(needed, whole.n, whole.unresolved),
        needed,
    )


def floor_rule(
    what: str, rates: tuple[float, float], interval: Interval, cases: int, floor: float
) -> Rule:
    """`rates` count the unresolved as failures, and as passes."""
    found, bar = (
        f"{what} {percent(rates[0])} ({span(interval.low, interval.high)})",
        f"{floor * 100:g}%",
    )
    if interval.low > floor:
        return Rule("floor", GateVerdict.PASS, f"{found}: it is above {bar}.")
    if interval.high < floor:
        return Rule("floor", GateVerdict.FAIL, f"{found}: it is below {bar}.")
    # Solving Wilson's formula for n tells how many independent results these cases are worth.
    rate, end = (rates[0], interval.low) if rates[0] else (rates[1], interval.high)
    size = z_value() ** 2 * end * (1 - end) / (rate - end) ** 2 if 0 < end < 1 else 0

    def settles(more: int) -> bool:
        scaled = size * more / cases
        return wilson(rates[0], scaled).low > floor or wilson(rates[1], scaled).high < floor

    needed = first_size(settles, cases)
    advice = _advice(needed, cases, rates[0] != rates[1])
    return Rule(
        "floor", GateVerdict.INCONCLUSIVE, f"{found}: {bar} is within that.{advice}", needed
    )


def critical_rule(check: str, of_run: Tallies, of_base: Tallies | None) -> Rule:
    """A failure is excused only on a sampled case that the baseline is known to fail as well."""
    name, tallies = f"critical {check}", of_run.get(("check", check), {})
    base = (of_base or {}).get(("check", check), {})

    def is_excused(case: str) -> bool:
        own, other = tallies[case], base.get(case)
        is_known = other is not None and other.case_hash == own.case_hash and other.failed > 0
        return own.selection != "chosen" and is_known

    failed = [case for case, tally in tallies.items() if tally.failed]
    if new := tuple(case for case in failed if not is_excused(case)):
        reason = f"It fails on {count(len(new), 'case')} that must pass."
        return Rule(name, GateVerdict.FAIL, reason, case_ids=new, check=check)
    if unresolved := sum(tally.at_most - tally.passed for tally in tallies.values()):
        return Rule(
            name, GateVerdict.INCONCLUSIVE, f"It is unresolved on {count(unresolved, 'trial')}."
        )
    if not tallies:
        return Rule(name, GateVerdict.INCONCLUSIVE, "It applies to no case.")
    known = f", but for {len(failed):,} that the baseline fails too" * bool(failed)
    return Rule(name, GateVerdict.PASS, f"It holds on {count(len(tallies), 'case')}{known}.")


def completeness_rule(of_run: Tallies) -> Rule:
    """An error counts against the candidate in the other rules. A skip may hide a whole check."""
    trials = of_run.get(ALL, {}).values()
    skips = {key: sum(t.skipped for t in cases.values()) for key, cases in of_run.items()}
    skipped = [value for (kind, value), n in skips.items() if n and kind == "check"]
    errors = sum(tally.at_most - tally.passed - tally.skipped for tally in trials)
    if skipped or skips.get(ALL):
        what = (
            f"Data was missing for {', '.join(skipped)}" if skipped else "Some cases have no check"
        )
        return Rule("complete", GateVerdict.INCONCLUSIVE, f"{what}, and a skip never passes.")
    if not any(tally.passed or tally.failed for tally in trials):
        return Rule("complete", GateVerdict.INCONCLUSIVE, "No trial passed or failed.")
    if errors:
        reason = f"{count(errors, 'trial')} ended in an error, and counted against the candidate."
        return Rule("complete", GateVerdict.PASS, reason)
    return Rule("complete", GateVerdict.PASS, "Every trial passed or failed.")


def _advice(needed: int | None, cases: int, unresolved: int) -> str:
    if unresolved:
        return " Run again first: unresolved trials widen the interval."
    if needed is None:
        return " No number of cases like these would settle it."
    return f" About {needed:,} cases like these would settle it; there are {cases:,}."
