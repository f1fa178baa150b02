"""Prints a try: what changed, what that fixed and broke, and then the numbers."""

from typing import Any

from regua.app.tries import Tried
from regua.cli.changes import print_diff, with_its_model
from regua.cli.output import say
from regua.common.figures import Rate
from regua.common.values import to_json
from regua.common.wording import (
    amount,
    count,
    dollars,
    points_span,
    shorten,
    span,
)
from regua.evaluation.request import TryRequest

Trial = dict[str, Any]

_CHARS = 170
_SHOWN = {"Broken": 10, "Fixed": 5, "Failed": 3, "Unresolved": 3}
_STYLES = {"Broken": "bold red", "Fixed": "bold green"}


def print_tried(tried: Tried, request: TryRequest) -> None:
    row = tried.row
    name = with_its_model(row["candidate"], tried.settings.model)
    if not row["n_cases"]:
        say(f"\n{name} has no failed case to try{' among those' * bool(request.where)}.", "bold")
        return
    kind = "failed case" if request.failed else "dev case"
    cases = f"{row['n_cases']:,} of {count(tried.n_eligible, kind)}"
    cases = tried.trials[0]["case_id"] if request.case else cases
    say(f"\n{name} on {cases} of {row['dataset_version']}", "bold")
    if tried.base_id:
        say(f"Changed since {tried.base_id}:")
        print_diff(tried.settings)
    else:
        say("It has had no other settings, so there is nothing to compare with yet.", "dim")
    if request.case is not None:
        _print_in_full(tried.trials)
    else:
        _print_groups(tried.trials)
    _print_numbers(tried, request)


def _group(trial: Trial) -> str | None:
    flip = {("pass", "fail"): "Broken", ("fail", "pass"): "Fixed"}
    alone = {"pass": None, "fail": "Failed"}.get(trial["status"], "Unresolved")
    return flip.get((trial["previous_status"], trial["status"]), alone)


def _print_groups(trials: list[Trial]) -> None:
    listed: set[str] = set()
    for group, most in _SHOWN.items():
        cases = {
            t["case_id"]: t for t in trials if _group(t) == group and t["case_id"] not in listed
        }
        listed |= cases.keys()
        if cases:
            say(f"\n{group}", _STYLES.get(group, "bold"))
        for case in sorted(cases)[:most]:
            trial, is_flip = cases[case], group in _STYLES
            say(f"  {case}  {shorten(_text(trial['input']), _CHARS)}")
            if is_flip:
                say(f"    before: {shorten(trial['previous_output'], _CHARS)}", "dim")
            if trial["error"] is None:
                say(f"    {'now' if is_flip else 'answer'}: {shorten(trial['output'], _CHARS)}")
            say_why = trial["error"] or _first_reason(trial)
            if say_why and trial["status"] != "pass":
                say(f"    why: {shorten(say_why, 2 * _CHARS)}", "dim")
        if len(cases) > most:
            say(f"  … and {len(cases) - most:,} more. --json has them all.", "dim")


def _first_reason(trial: Trial) -> str:
    alike = (item for item in trial["checks"].items() if item[1]["status"] == trial["status"])
    reasons = (f"{name}: {check['reason'] or check['status']}" for name, check in alike)
    return next(reasons, "no check applies to it")


def _print_in_full(trials: list[Trial]) -> None:
    case = trials[0]
    metadata = {name: value for name, value in case["metadata"].items() if value is not None}
    _print_parts(Input=case["input"], Context=case["context"], Metadata=metadata or None)
    _print_parts(Expected=case["expected"], Sent=_messages(case["sent"]))
    for trial in trials:
        if len(trials) > 1:
            say(f"\nTrial {trial['trial']}", "bold underline")
        _print_parts(Reasoning=trial["reasoning"], Transcript=trial["transcript"])
        _print_parts(Answer=trial["output"], Outcome=trial["outcome"], Error=trial["error"])
        if trial["previous_status"]:
            _print_parts(**{f"Before ({trial['previous_status']})": trial["previous_output"] or ""})
        say(f"\nVerdict: {trial['status']}", "bold")
        for name, check in trial["checks"].items():
            why = f": {check['reason']}" if check["reason"] else ""
            say(f"  {check['status']:<7} {name}{why}")


def _print_parts(**parts: Any) -> None:
    for title, value in parts.items():
        if value is not None:
            say(f"\n{title}", "bold")
            say(_text(value))


def _messages(sent: list[dict[str, Any]] | None) -> str | None:
    return "\n".join(f"[{m.get('role')}] {_text(m.get('content'))}" for m in sent) if sent else None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _print_numbers(tried: Tried, request: TryRequest) -> None:
    row, found = tried.row, tried.difference
    say()
    if request.case is None:
        if found:
            flips = f"Fixed {amount(found.fixed)} and broke {amount(found.broken)} of {found.n:,}"
            diff = "" if found.unresolved else f"{found.change} points, "
            interval = f": {diff}95% interval {points_span(found.ci_low, found.ci_high)}"
            say(f"{flips}{interval * (not request.failed)}.")
        unit = "trials" if row["n_trials"] > row["n_cases"] else "cases"
        open_ = "".join(f", {row[name]:,} {name}" for name in ("errored", "skipped") if row[name])
        say(
            f"Passed {row['passed']:,} of {row['n_trials']:,} {unit}{open_}: {Rate.of(row)}, "
            f"95% interval {span(row['ci_low'], row['ci_high'])}."
        )
    paid = "an unknown cost" if row["paid_usd"] is None else dollars(row["paid_usd"])
    reused = sum(bool(trial["reused"]) for trial in tried.trials)
    saving = f" Reused {count(reused, 'answer')}." * bool(reused)
    say(f"{count(row['calls'], 'call')}, for {paid}.{saving}")
    for note in [f"It stopped early: {row['stopped']}"] * bool(row["stopped"]) + tried.notes:
        say(note, "yellow")
