"""What `regua run` prints below its rates: reliability, the gate, health, and problems."""

from typing import Any

from rich.text import Text

from regua.cli.output import VERDICT_STYLES, print_table, say
from regua.decide.gap import gap_of
from regua.results.ambiguous import ambiguous_extracts
from regua.results.finished import run_by_id
from regua.results.reading import commonest_problems, details, flaky_cases
from regua.store.store import Store
from regua.store.tables.decisions import COMPARISONS
from regua.suite.model import Suite
from regua.wording import amount, count, percent, points, points_span, shorten, span

Result = dict[str, Any]


def print_reliability(store: Store, results: list[Result]) -> None:
    if results[0]["n_trials"] == results[0]["n_cases"]:
        return

    def cell(row: Result, name: str) -> str:
        return f"{percent(row[name])} ({span(row[f'{name}_low'], row[f'{name}_high'])[:-1]})"

    say()
    print_table(
        ["Candidate", "k", "pass@k: at least once", "pass^k: every time"],
        (
            [
                result["candidate"] * (row["k"] == 1),
                str(row["k"]),
                cell(row, "pass_at_k"),
                cell(row, "pass_all_k"),
            ]
            for result in results
            for row in details(store, result["run_id"])["reliability"]
        ),
    )
    for result in results:
        if flaky := flaky_cases(store, result["run_id"]):
            more = " and more in the flaky view" * (len(flaky) > 2)
            cases = f"{count(len(flaky), 'case')}: {', '.join(flaky[:2])}"
            say(f"{result['candidate']} is flaky on {cases}{more}")


def print_decisions(store: Store, suite: Suite, results: list[Result]) -> None:
    compared = store.select(COMPARISONS, suite.name, day=results[0]["day"]).rows()
    by_run = {row["run_id"]: row for row in compared}
    rows = []
    for result in results:
        cells = [""] * 4
        if row := by_run.get(result["run_id"]):
            cells = [amount(row["fixed"]), amount(row["broken"]), points(row["diff"])]
            cells.append(points_span(row["ci_low"], row["ci_high"]))
        if row or result["gate"]:
            verdict = Text(result["gate"] or "", VERDICT_STYLES.get(result["gate"], ""))
            rows.append([result["candidate"], *cells, verdict])
    if rows:
        say()
        title = f"Against {suite.baseline}" if suite.baseline else "Candidate"
        headers = [title, "Fixed", "Broken", "Points", "Interval", *["Gate"] * suite.has_gate]
        print_table(headers, (row[: len(headers)] for row in rows), left=(0, 5))
        if (together := max((row["n_compared"] for row in by_run.values()), default=1)) > 1:
            say(f"These intervals allow for {together} candidates, so they are wider.", "dim")
    for result in (result for result in results if result["paraphrases"]):
        drop = result["paraphrases"]
        say(
            f"{result['candidate']} on {count(drop['n'], 'paraphrase')}: {points(drop['diff'])} "
            f"points against their originals ({points_span(drop['ci_low'], drop['ci_high'])})."
        )
    # What is said of the whole suite is as the last candidate left it.
    warnings = [*results[-1]["health"].get("cases_passable", [])]
    for result in results:
        if result["gate"] == "inconclusive":
            warnings.append(f"Gate of {result['candidate']}, {result['gate_reason']}")
        own = (texts for kind, texts in result["health"].items() if kind != "cases_passable")
        warnings += [text for texts in own for text in texts]
        if result["split"] == "dev":
            found = ambiguous_extracts(store, result["run_id"])
            warnings += (f"{result['candidate']}: {text}" for text in found)
        warnings += map(str, filter(None, [gap_of(store, run_by_id(store, result["run_id"]))]))
    if warnings:
        say("\n" + "\n".join(warnings), "yellow")


def print_problems(store: Store, results: list[Result]) -> None:
    """Each candidate's, over all the days that it ran on."""
    for name in dict.fromkeys(result["candidate"] for result in results):
        own = [result for result in results if result["candidate"] == name]
        for stopped in dict.fromkeys(result["stopped"] for result in own if result["stopped"]):
            say(f"{name} stopped early: {stopped}.", "red")
        if truncated := sum(result["truncated"] for result in own):
            say(f"{name}: {count(truncated, 'answer')} hit the token limit.", "yellow")
        if open_runs := [result for result in own if result["unresolved"]]:
            _print_unresolved(store, open_runs, is_dated=len(own) > 1)


def _print_unresolved(store: Store, runs: list[Result], *, is_dated: bool) -> None:
    last, trials = runs[-1], count(sum(run["unresolved"] for run in runs), "unresolved trial")
    problems = commonest_problems(store, last["run_id"], 3)
    days = f" on {count(len(runs), 'day')}" * is_dated
    advice = " Running again asks only for what is missing." * any(run["errored"] for run in runs)
    if not (advice or problems):
        advice = " A case is skipped if it has no check, or lacks what one reads."
    say(f"{last['candidate']} has {trials}{days}.{advice}", "red")
    on = f" on {last['day']}" * is_dated
    for number, status, reason in problems:
        say(f"  {number:,} × {status}{on}: {shorten(reason, 170)}")
