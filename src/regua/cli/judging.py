"""regua calibrate and regua prefer."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from regua.cli.compare import RUN_HELP
from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import VERDICT_STYLES, TerminalProgress, print_json, print_table, say
from regua.common.errors import Exit
from regua.common.values import as_text
from regua.common.wording import count, p_text, percent, points, points_span, shorten, span

if TYPE_CHECKING:
    from regua.review.calibrate import Calibration

_SHOWN = 10


def calibrate(
    context: typer.Context,
    suite: SuiteArgument,
    check: Annotated[str, typer.Argument(metavar="CHECK")],
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Measure a check against people's labels, as a judge must be before it gates."""
    from regua.app.judges import calibrate, calibration_summary

    store, loaded = open_suite(context, project, suite)
    found = calibrate(store, loaded, check, TerminalProgress())
    shortfall = loaded.calibration.shortfall(found.row)
    if as_json:
        print_json(calibration_summary(loaded, found))
    else:
        _print_calibration(found)
        verdict = (
            f"It does not clear the suite's bar: {shortfall}."
            if shortfall
            else "It clears the suite's bar."
        )
        say(f"\n{verdict}", VERDICT_STYLES["fail" if shortfall else "pass"])
    raise typer.Exit(Exit.DONE if found.row["errors"] < found.n_labels else Exit.INCOMPLETE)


def _print_scores(row: dict[str, Any]) -> None:
    say(f"It gave the same score as people to {percent(row['same_score'])} of the answers.")
    if row["mean_error"] is not None:
        say(f"Its mean score minus theirs is {row['mean_error']:+.2f}.")
    if row["errors"]:
        say(f"It gave no score to {row['errors']:,}, which count as its worst mistakes.", "red")


def _print_verdicts(row: dict[str, Any]) -> None:
    print_table(
        ["", "Right", "Wrong", "No verdict", "Rate", "95% interval"],
        (
            [title, *(f"{n:,}" for n in (right, wrong, total - right - wrong)), *_rate(row, name)]
            for title, name, right, wrong, total in (
                ("Good answers passed", "good_passed", row["tp"], row["fn"], row["n_good"]),
                ("Bad answers caught", "bad_caught", row["tn"], row["fp"], row["n_bad"]),
            )
        ),
    )


def _print_calibration(found: "Calibration") -> None:
    from regua.stats.rates import ALPHA

    row = found.row
    say(
        f"{row['suite']} · {row['check_name']} against {found.n_labels:,} labels\n",
        "bold",
    )
    _print_scores(row) if row.get("n_scored") else _print_verdicts(row)
    say(f"\nKappa with the labels: {_kappa(row['kappa'])}")
    for pair in found.labellers:
        names = " and ".join(pair["labellers"])
        say(f"Between {names}: {_kappa(pair['kappa'])}, on {count(pair['n'], 'answer')}")
    if row["length_p"] is not None:
        figures = f"(r {row['length_correlation']:+.2f}, p {p_text(row['length_p'])})"
        favoured = "longer" if row["length_correlation"] > 0 else "shorter"
        is_biased = row["length_p"] < ALPHA
        say(
            f"It favours {favoured} answers {figures}."
            if is_biased
            else f"Its errors are not shown to go with length {figures}."
        )
    reasons = {"n_examples": "among its own examples", "n_tied": "with tied labels"}
    reasons["n_not_applicable"] = "that it does not apply to"
    if left := [f"{row[name]:,} {reason}" for name, reason in reasons.items() if row[name]]:
        say(f"Answers left out: {', '.join(left)}.")
    if found.disagreements:
        say()
        print_table(
            ["Label", "Check", "Input", "Output", "Its reason"],
            (
                [
                    one["label"],
                    one["status"],
                    *(shorten(as_text(one[n] or ""), 25) for n in ("input", "output", "reason")),
                ]
                for one in found.disagreements[:_SHOWN]
            ),
            left=range(5),
        )
        say(f"--json has all {len(found.disagreements):,} in full.", "dim")


def _rate(row: dict[str, Any], name: str) -> list[str]:
    return (
        ["–", "–"]
        if row[name] is None
        else [percent(row[name]), span(row[f"{name}_low"], row[f"{name}_high"])]
    )


def _kappa(kappa: float | None) -> str:
    return "undefined" if kappa is None else f"{kappa:.2f}"


def prefer(
    context: typer.Context,
    suite: SuiteArgument,
    a: Annotated[str, typer.Argument(metavar="A", help=RUN_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The same.")],
    judge: Annotated[
        str | None, typer.Option(help="A judge check, a model candidate or a LiteLLM model.")
    ] = None,
    criterion: Annotated[str | None, typer.Option(help="What makes an answer better.")] = None,
    as_json: JsonFlag = False,
    project: ProjectOption = None,
) -> None:
    """Have a judge choose between two runs' dev answers. A win must survive swapping them."""
    from regua.app.judges import prefer

    store, loaded = open_suite(context, project, suite)
    found = prefer(store, loaded, a, b, judge, criterion, TerminalProgress())
    print_json(found) if as_json else _print_preference(found, a, b)
    raise typer.Exit(Exit.INCOMPLETE if found["errors"] else Exit.DONE)


def _print_preference(found: dict[str, Any], a: str, b: str) -> None:
    from regua.stats.rates import ALPHA

    say(
        f"{found['suite']} · {found['n']:,} {found['origin']} dev cases, judged in both orders\n",
        "bold",
    )
    print_table(
        [f"{a} wins", "Ties", f"{b} wins", "Errors"],
        [[f"{found[name]:,}" for name in ("a_wins", "ties", "b_wins", "errors")]],
        left=(),
    )
    say()
    for name, what in (
        ("consistency", "Same verdict in both orders"),
        ("longer_won", "The longer answer won"),
    ):
        say("{}: {} ({})".format(what, *_rate(found, name)))
    if found["left_out"]:
        say(f"Left out {count(found['left_out'], 'case')} that the two runs do not share.")
    for error in list(dict.fromkeys(case["error"] for case in found["cases"] if case["error"]))[:3]:
        say(f"Error: {shorten(error, 170)}", "red")
    is_shown = found["p_value"] < ALPHA and found["ci_low"] * found["ci_high"] > 0
    claim = (
        f"The judge prefers {b if found['diff'] > 0 else a}"
        if is_shown
        else "Neither is shown to be preferred"
    )
    figures = f"{points(found['diff'])} points ({points_span(found['ci_low'], found['ci_high'])}"
    say(
        f"\n{claim}: {b}'s wins less its losses are {figures}, p {p_text(found['p_value'])}).",
        "bold",
    )
