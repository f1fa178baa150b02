"""What `regua run` and `regua backfill` print."""

from dataclasses import asdict
from typing import Any

from rich.text import Text

from regua.cli.findings import Result, print_decisions, print_problems, print_reliability
from regua.cli.naming import side_name, slice_names
from regua.cli.output import print_table, say
from regua.decide.compare import SLICED_BY
from regua.decide.gap import gap_of
from regua.pipelines.order import Order, Receipt
from regua.responses.limits import spent_today
from regua.results.finished import run_by_id
from regua.results.reading import details, flaky_cases
from regua.store.store import Store
from regua.store.tables.runs import SPEND
from regua.suite.model import Suite
from regua.wording import count, dollars, percent, span

_CANDIDATES_ACROSS = 4
_SLICES_SHOWN = 30


def as_json(store: Store, receipts: list[Receipt]) -> dict[str, Any]:
    return {
        "feedback": [{"suite": one.suite} | one.feedback for one in receipts if one.feedback],
        "datasets": [dataset for one in receipts for dataset in one.datasets],
        "results": [_whole_result(store, r) for one in receipts for r in one.results],
        "forecasts": [asdict(forecast) for one in receipts for forecast in one.forecasts],
        "errors": [{"suite": one.suite, "error": str(e)} for one in receipts for e in one.errors],
    }


def _whole_result(store: Store, result: Result) -> Result:
    gap = gap_of(store, run_by_id(store, result["run_id"]))
    return (
        result
        | details(store, result["run_id"])
        | {"gap": gap and asdict(gap), "flaky": flaky_cases(store, result["run_id"])}
    )


def print_receipt(store: Store, suite: Suite, receipt: Receipt, by_day: bool) -> None:
    if not (receipt.datasets or receipt.results or receipt.forecasts):
        return
    say()
    _print_heading(receipt, by_day)
    if receipt.forecasts or receipt.results:
        say()
    if receipt.forecasts:
        _print_forecasts(store, suite, receipt)
    elif receipt.results and by_day:
        _print_days(receipt.results)
    elif receipt.results:
        _print_totals(receipt.results)
        _print_slices(store, suite, receipt.results)
        print_reliability(store, receipt.results)
        print_decisions(store, suite, receipt.results)
    _print_presumed(store, receipt.results)
    print_problems(store, receipt.results)


def print_next_steps(suite: Suite, order: Order) -> None:
    others = [name for name in order.candidates or suite.candidates if name != suite.baseline]
    steps = {
        f"regua {command} {suite.name} {names}": purpose
        for command, names, purpose in (
            ("compare", f"{suite.baseline} {''.join(others[:1])}", "see what flipped"),
            ("gate", "".join(others[-1:]), "may it ship?"),
        )
        if suite.baseline and others and (command != "gate" or suite.has_gate)
    }
    steps |= {
        "regua view": "read traces, and name failure modes",
        'regua sql "SELECT input FROM latest_cases LIMIT 5"': "query it in SQL",
    }
    if suite.checks:
        steps[f"regua run {suite.name} --model openai/gpt-5.4-mini"] = "add any LiteLLM model"
    if suite.checks and suite.candidates:
        steps[f"regua backfill {suite.name} --from {suite.start} --dry-run"] = "price the past days"
    if suite.schedule:
        steps["regua serve"] = "start Dagster and the schedules"
    say("\nTry next", "bold")
    width = max(map(len, steps))
    for command, purpose in steps.items():
        if not (order.models and "--model" in command):
            say(f"  {command:<{width}}   {purpose}")


def _print_heading(receipt: Receipt, by_day: bool) -> None:
    rows = receipt.results or receipt.datasets
    versions = {row["dataset_version"] for row in rows}
    parts = [receipt.suite]
    if rows:
        days = dict.fromkeys([str(rows[0]["day"]), str(rows[-1]["day"])])
        parts += [" to ".join(days), count(len(versions), "version") if by_day else min(versions)]
    say(" · ".join(parts), "bold")
    if fed := receipt.feedback:
        extras = (f"{fed[n]:,} {n}" for n in ("repeats", "filtered", "rejects") if fed[n])
        say(f"Feedback: {', '.join([count(fed['kept'], 'row'), *extras])}")
    if receipt.datasets:
        names = {"n_dev": "dev", "n_heldout": "held-out", "n_withheld": "withheld"}
        names |= {"n_awaiting_review": "awaiting review", "n_retired": "retired"}
        names |= {"n_over_limits": "past max_cases or max_age"}
        last = receipt.datasets[-1]
        counts = ", ".join(f"{last[key]:,} {name}" for key, name in names.items() if last[key])
        say(f"Cases on {last['day']}: {counts}" if by_day else f"Cases: {counts}")


def _rate(row: Result, digits: int = 1) -> str:
    """A range, if unresolved trials leave it open."""
    low, high = row["pass_rate"], row["pass_rate_max"]
    return percent(low, digits) if low == high else span(low, high, digits)


def _loud(number: int) -> Text:
    return Text(f"{number:,}", style="bold red" if number else "")


def _print_totals(results: list[Result]) -> None:
    first = results[0]
    trials = first["n_trials"] // first["n_cases"]
    each = f", {trials} trials each" if trials > 1 else ""
    cases = count(first["n_cases"], f"{first['origin']} {side_name(first['split'])} case")
    say(f"On {cases}{each}:")
    print_table(
        ["Candidate", "Pass rate", "95% interval", "Pass", "Fail", "Error", "Skip", "Cost", "Paid"],
        (
            [
                result["candidate"],
                Text(_rate(result), style="bold"),
                span(result["ci_low"], result["ci_high"]),
                *(f"{result[name]:,}" for name in ("passed", "failed")),
                *(_loud(result[name]) for name in ("errored", "skipped")),
                *(dollars(result[name]) for name in ("cost_usd", "paid_usd")),
            ]
            for result in results
        ),
    )
    if any((result["paid_usd"] or 0) > (result["cost_usd"] or 0) + 1e-9 for result in results):
        say("Cost is that of the answers. Paid is all that this run spent, on judges too.", "dim")


def _print_presumed(store: Store, results: list[Result]) -> None:
    files = (store.select(SPEND, result["suite"], run_id=result["run_id"]) for result in results)
    rows = [row for spend in files for row in spend.rows()]
    if usd := sum(row["presumed_usd"] or 0 for row in rows):
        calls = count(sum(row["presumed_calls"] for row in rows if row["presumed_usd"]), "request")
        say(f"The budget also counts {dollars(usd)} for {calls} that may have been billed.")


def _print_days(results: list[Result]) -> None:
    print_table(
        ["Day", "Version", "Candidate", "Cases", "Pass rate", "95% interval", "Calls"],
        (
            [
                *(str(result[name]) for name in ("day", "dataset_version", "candidate")),
                f"{result['n_cases']:,}",
                _rate(result),
                span(result["ci_low"], result["ci_high"]),
                f"{result['calls']:,}",
            ]
            for result in results
        ),
        left=(0, 1, 2),
    )
    if None not in (paid := [result["paid_usd"] for result in results]):
        say(f"Paid {dollars(sum(paid))} in all.")


def _print_slices(store: Store, suite: Suite, results: list[Result]) -> None:
    for start in range(0, len(results), _CANDIDATES_ACROSS):
        shown = results[start : start + _CANDIDATES_ACROSS]
        cells = [_slice_cells(store, suite, result) for result in shown]
        names = list(dict.fromkeys(name for column in cells for name in column))
        if names:
            say()
            print_table(
                ["Pass rate (95% interval)", *(result["candidate"] for result in shown)],
                ([n, *(column.get(n, "") for column in cells)] for n in names[:_SLICES_SHOWN]),
            )
        if len(names) > _SLICES_SHOWN:
            say(f"… and {len(names) - _SLICES_SHOWN:,} more in the slices view.", "dim")


def _slice_cells(store: Store, suite: Suite, result: Result) -> dict[str, str]:
    more, cells = details(store, result["run_id"]), {}
    rows = [row for by in SLICED_BY for row in more["slices"] if row["dimension"] == by]
    names = slice_names(suite, dict.fromkeys((row["dimension"], row["value"]) for row in rows))
    for row in rows:
        if name := names.get((row["dimension"], row["value"])):
            is_apart = row["dimension"] != "origin" and row["origin"] != result["origin"]
            name += " (synthetic)" * is_apart
            cells[name] = f"{_rate(row, 0)} ({span(row['ci_low'], row['ci_high'], 0)[:-1]})"
            if row["corrected_rate"] is not None:
                interval = span(row["corrected_low"], row["corrected_high"], 0)[:-1]
                cells[f"{name}, corrected"] = f"{percent(row['corrected_rate'], 0)} ({interval})"
    has_parts = sum(row["dimension"] == "check" for row in more["slices"]) > 1
    if has_parts or (cells and abs(result["mean_score"] - result["pass_rate"]) > 1e-9):
        cells["mean score, with partial credit"] = f"{result['mean_score']:.2f}"
    return cells


def _print_forecasts(store: Store, suite: Suite, receipt: Receipt) -> None:
    forecasts = receipt.forecasts
    print_table(
        ["Candidate", "Days", "Trials", "Calls", "Cost, about"],
        (
            [
                f.candidate,
                *(f"{number:,}" for number in (f.days, f.trials, f.calls)),
                "unknown" if f.cost_usd is None else dollars(f.cost_usd),
            ]
            for f in forecasts
        ),
    )
    calls, cost = sum(f.calls for f in forecasts), sum(f.cost_usd or 0 for f in forecasts)
    say(f"This was a dry run. The real one would make {count(calls, 'call')} to candidates.")
    if suite.has_episodes and calls:
        say(f"That counts one a trial, and an agent may take {suite.limits.steps} steps in each.")
    if grading := sum(f.check_calls for f in forecasts):
        costs = [f.check_cost_usd for f in forecasts]
        price = "an unknown cost" if None in costs else f"about {dollars(sum(filter(None, costs)))}"
        say(f"Checks would make up to {grading:,} more, at {price}; stored verdicts are free.")
    if budget := suite.budget:
        spent = spent_today(store, suite.name)
        over_calls = budget.calls is not None and spent.calls + calls > budget.calls
        if over_calls or (budget.usd is not None and cost and spent.usd + cost > budget.usd):
            say("That is more than is left of today's budget, so it would stop early.", "yellow")
