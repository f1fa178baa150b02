"""What `regua run` prints below its rates: reliability, the gate, health, and problems."""

from typing import Any

from rich.text import Text

from regua.app.details import RunDetails
from regua.cli.output import VERDICT_STYLES, print_table, say
from regua.common.figures import AtLeast, Change
from regua.common.wording import (
    amount,
    count,
    dollars,
    percent,
    points_span,
    shorten,
    span,
)
from regua.suite.model import Suite

Result = dict[str, Any]


def print_reliability(runs: list[RunDetails]) -> None:
    if runs[0].result["n_trials"] == runs[0].result["n_cases"]:
        return

    def cell(run: RunDetails, row: Result, name: str) -> str:
        shown = AtLeast(percent(row[name]), bool(run.result["unresolved"]))
        return f"{shown} ({span(row[f'{name}_low'], row[f'{name}_high'])[:-1]})"

    say()
    print_table(
        ["Candidate", "k", "pass@k: at least once", "pass^k: every time"],
        (
            [
                run.result["candidate"] * (row["k"] == 1),
                str(row["k"]),
                cell(run, row, "pass_at_k"),
                cell(run, row, "pass_all_k"),
            ]
            for run in runs
            for row in run.reliability
        ),
    )
    for run in runs:
        if flaky := run.flaky:
            more = " and more in the flaky view" * (len(flaky) > 2)
            cases = f"{count(len(flaky), 'case')}: {', '.join(flaky[:2])}"
            say(f"{run.result['candidate']} is flaky on {cases}{more}")


def print_decisions(suite: Suite, runs: list[RunDetails]) -> None:
    rows, together = [], 1
    for run in runs:
        cells, gate = [""] * 4, run.result["gate"]
        if row := run.against_baseline:
            cells = [amount(row["fixed"]), amount(row["broken"]), str(Change.of(row))]
            cells.append(points_span(row["ci_low"], row["ci_high"]))
            together = max(together, row["n_compared"])
        if row or gate:
            verdict = Text(gate or "", VERDICT_STYLES.get(gate, ""))
            rows.append([run.result["candidate"], *cells, verdict])
    if rows:
        say()
        title = f"Against {suite.baseline}" if suite.baseline else "Candidate"
        headers = [title, "Fixed", "Broken", "Points", "Interval", *["Gate"] * suite.has_gate]
        print_table(headers, (row[: len(headers)] for row in rows), left=(0, 5))
        if together > 1:
            say(f"These intervals allow for {together} candidates, so they are wider.", "dim")
    for result in (run.result for run in runs if run.result["paraphrases"]):
        drop = result["paraphrases"]
        say(
            f"{result['candidate']} on {count(drop['n'], 'paraphrase')}: {Change.of(drop)} "
            f"points against their originals ({points_span(drop['ci_low'], drop['ci_high'])})."
        )
    if warnings := run_warnings(runs):
        say("\n" + "\n".join(warnings), "yellow")


def run_warnings(runs: list[RunDetails]) -> list[str]:
    # What is said of the whole suite is as the last candidate left it.
    warnings = [*runs[-1].result["health"].get("cases_passable", [])]
    for run in runs:
        result = run.result
        if result["gate"] == "inconclusive":
            warnings.append(f"Gate of {result['candidate']}, {result['gate_reason']}")
        own = (texts for kind, texts in result["health"].items() if kind != "cases_passable")
        warnings += [text for texts in own for text in texts]
        warnings += (f"{result['candidate']}: {text}" for text in run.ambiguous_extracts)
        warnings += (
            f"{result['candidate']} has no corrected rate for {row['value']}: {why}."
            for row in run.slices
            if (why := row["not_corrected"])
        )
        warnings += [str(run.gap)] if run.gap else []
    return warnings


def print_presumed(runs: list[RunDetails]) -> None:
    if usd := sum(run.presumed[1] for run in runs):
        calls = count(sum(run.presumed[0] for run in runs), "request")
        say(f"The budget also counts {dollars(usd)} for {calls} that may have been billed.")


def print_problems(runs: list[RunDetails], prefix: str = "") -> None:
    """Each candidate's, over all the days that it ran on."""
    for name in dict.fromkeys(run.result["candidate"] for run in runs):
        own = [run for run in runs if run.result["candidate"] == name]
        for stopped in filter(None, dict.fromkeys(run.result["stopped"] for run in own)):
            say(f"{prefix}{name} stopped early: {stopped}.", "red")
        if truncated := sum(run.result["truncated"] for run in own):
            say(f"{prefix}{name}: {count(truncated, 'answer')} hit the token limit.", "yellow")
        if open_runs := [run for run in own if run.result["unresolved"]]:
            _print_unresolved(prefix + name, open_runs, is_dated=len(own) > 1)


def _print_unresolved(name: str, runs: list[RunDetails], *, is_dated: bool) -> None:
    results, problems = [run.result for run in runs], runs[-1].problems(3)
    trials = count(sum(result["unresolved"] for result in results), "unresolved trial")
    days = f" on {count(len(runs), 'day')}" * is_dated
    advice = " Running again asks only for what is missing." * any(r["errored"] for r in results)
    if not (advice or problems):
        advice = " A case is skipped if it has no check, or lacks what one reads."
    say(f"{name} has {trials}{days}.{advice}", "red")
    on = f" on {results[-1]['day']}" * is_dated
    for number, status, reason in problems:
        say(f"  {number:,} × {status}{on}: {shorten(reason, 170)}")
