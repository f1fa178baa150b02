"""The recommendation that opens a report, in words that need no statistics."""

from dataclasses import dataclass

from regua.app.browse.overview import Overview
from regua.app.browse.standings import Standing
from regua.common.figures import AtLeast
from regua.common.wording import amount, count

_WHY_NOT = {
    "margin": "does worse than the current version",
    "floor": "is below the pass rate that the team requires",
    "critical": "fails a check that must always pass",
    "metric": "misses a target on a metric",
}
_WHY_UNDECIDED = {
    "current": "it has to be run again, since something has changed",
    "baseline": "the current version has to be run again first",
    "judge": "the model that grades it has not been checked against people",
    "proof": "a critical check has not been shown to work",
    "complete": "some cases could not be graded",
    "traffic": "it does worse on the questions that are asked most",
    "same": "it and the current version ran on different cases",
    "attempts": "an earlier attempt on the same day did not pass",
}


@dataclass(frozen=True)
class Advice:
    headline: str
    lines: list[tuple[str, str]]
    """For each candidate: its gate's verdict, if it has one, and a sentence or two."""


def advise(overview: Overview, baseline: str | None) -> Advice:
    """Only the gate can recommend shipping, and only a clear difference is called better."""
    others = [one for one in overview.standings if one.run.candidate != baseline or one.gate]
    passing = [one for one in others if _may_ship(one) == "pass"]
    better = [one for one in passing if _verdict(one) == "better"]
    has_baseline = any(one.run.candidate == baseline for one in overview.standings)
    keep = f"Keep {baseline}" if has_baseline else "Ship nothing"
    if better:
        best = max(better, key=lambda one: one.run.pass_rate).run.candidate
        headline = f"Ship {best}. It is better than {baseline}, and it meets the release rules."
    elif passing:
        names = " and ".join(one.run.candidate for one in passing)
        headline = f"{names} may ship under the release rules.{_short_of_better(passing, baseline)}"
    elif any(_may_ship(one) == "inconclusive" for one in others):
        headline = "Ship nothing new yet. The evidence does not settle it."
    elif any(
        one.gate and one.gate.verdict == "fail" and one.run.candidate == baseline for one in others
    ):
        headline = f"{baseline} itself fails the release rules, and nothing else meets them."
    elif any(one.gate for one in others):
        headline = f"{keep}. No candidate meets the release rules."
    elif others:
        headline = "This report cannot say what to ship, since the suite has no release rules."
    else:
        headline = f"{keep}. Nothing else has been tried."
    lines = [(_may_ship(one), _told(one, overview)) for one in overview.standings]
    return Advice(headline, lines)


def _may_ship(one: Standing) -> str:
    return ("fail" if one.heldout_doubt else str(one.gate.verdict)) if one.gate else ""


def _short_of_better(passing: list[Standing], baseline: str | None) -> str:
    compared = [one.against_baseline for one in passing if one.against_baseline]
    if any(row["unresolved"] for row in compared):
        return (
            f" Some answers are missing, so run again to learn how that compares with {baseline}."
        )
    if any(row["verdict"] == "worse" for row in compared):
        return f" Expect a loss against {baseline}, though one that those rules allow."
    return f" No gain over {baseline} has been shown." * bool(compared)


def _verdict(one: Standing) -> str | None:
    return one.against_baseline["verdict"] if one.against_baseline else None


def _told(one: Standing, overview: Overview) -> str:
    run = one.run
    kind = "made-up test case" if run.origin == "synthetic" else "test case"
    said = [f"{run.candidate} gets {run.rate.text(0)} right, on {count(run.n_cases, kind)}."]
    if one.has_older_checks:
        said.append("That was by older checks, so do not compare it with the others.")
    if run.unresolved:
        said.append(f"{count(run.unresolved, 'answer')} could not be graded.")
    if row := one.against_baseline:
        claim = "too close to call" if row["verdict"] == "unclear" else f"clearly {row['verdict']}"
        claim = "not known yet" if row["verdict"] == "unclear" and row["unresolved"] else claim
        flips = f"it fixes {count(row['fixed'], 'case')} and breaks {amount(row['broken'])}"
        said.append(f"Against {row['baseline']} {flips}, so the result is {claim}.")
        if (run.cost_usd or row["base_cost_usd"]) and run.is_like(overview.runs[0]):
            costs = (
                AtLeast.cost(row | {"cost_usd": row[n]}) for n in ("cost_usd", "base_cost_usd")
            )
            said.append("Its answers cost {}, against {}.".format(*costs))
    if one.heldout_doubt:
        said.append(f"{'Do not ship it' if row else 'Take care'}: {one.heldout_doubt}.")
    elif one.gate and one.gate.verdict != "pass":
        kinds = [
            rule.name.split()[0] for rule in one.gate.rules if rule.verdict == one.gate.verdict
        ]
        lack = "some answers are missing" if (row and row["unresolved"]) or run.unresolved else None
        if one.gate.verdict == "fail":
            said.append(f"Do not ship it: it {_WHY_NOT.get(kinds[0], 'breaks a release rule')}.")
        else:
            if not run.is_like(overview.runs[0]):
                kinds.append("same")
            known = (_WHY_UNDECIDED[kind] for kind in kinds if kind in _WHY_UNDECIDED)
            why = lack or next(known, "it takes more test cases to tell")
            said.append(f"It is undecided: {why}.")
    return " ".join(said)
