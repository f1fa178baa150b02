"""What `regua run` prints for several suites: a line for each run, on one screen."""

from rich.text import Text

from regua.app.details import RunDetails
from regua.app.run import RunReport
from regua.cli.findings import print_presumed, print_problems, run_warnings
from regua.cli.naming import split_name
from regua.cli.output import VERDICT_STYLES, print_table, say
from regua.cli.production import print_production
from regua.common.figures import Rate
from regua.common.wording import count, dollars, span
from regua.store.store import Store


def print_digest(store: Store, reports: list[RunReport]) -> None:
    suites = {r.suite: [RunDetails(store, result) for result in r.results] for r in reports}
    runs = [run for own in suites.values() for run in own]
    say()
    if runs:
        first = runs[0].result
        say(
            f"{count(len(reports), 'suite')} · {first['day']} · {split_name(first['split'])}",
            "bold",
        )
        print_table(
            ["Suite", "Cases", "Candidate", "Pass rate", "95% interval", "Paid", "Gate"],
            (_cells(run, run is own[0]) for own in suites.values() for run in own),
            left=(0, 2, 6),
        )
    for report in reports:
        own = suites[report.suite]
        if report.datasets and not own:
            built = report.datasets[-1]
            cases = f"{built['n_dev']:,} dev and {built['n_heldout']:,} held-out cases"
            say(f"{report.suite} · {built['dataset_version']}: {cases}, and no run.")
        for run in own:
            if run.since and {"settings", "checks"} & {*run.since.changed}:
                result = run.result
                say(f"{report.suite} {result['candidate']}, run {result['run_id']}: {run.since}")
        if own and (warnings := run_warnings(own)):
            told = f"{report.suite} has {count(len(warnings), 'warning')}"
            say(
                f"{told}. Read {'them' if warnings[1:] else 'it'} with: regua run {report.suite}",
                "yellow",
            )
        print_problems(own, f"{report.suite}: ")
    print_presumed(runs)
    for report in reports:
        print_production(report.production and report.production[-2:])


def _cells(run: RunDetails, is_first: bool) -> list[str | Text]:
    result = run.result
    cases = f"{result['n_cases']:,}{' synthetic' * (result['origin'] == 'synthetic')}"
    return [
        result["suite"] * is_first,
        cases * is_first,
        result["candidate"],
        Text(str(Rate.of(result)), style="bold"),
        span(result["ci_low"], result["ci_high"]),
        dollars(result["paid_usd"]),
        Text(result["gate"] or "", VERDICT_STYLES.get(result["gate"], "")),
    ]
