"""regua calibrate."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from regua.cli.options import JsonFlag, ProjectOption, SuiteArgument, open_suite
from regua.cli.output import VERDICT_STYLES, TerminalProgress, print_json, print_table, say
from regua.common.errors import Exit
from regua.common.values import as_text
from regua.common.wording import count, p_text, percent, shorten, span

if TYPE_CHECKING:
    from regua.review.calibration import Calibration, Change

_SHOWN = 10
_FIGURES = {"good_passed": "Good answers passed", "bad_caught": "Bad answers caught"}
_FIGURES |= {"same_score": "The same score as people", "kappa": "Kappa"}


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
            [
                title,
                *(f"{n:,}" for n in (right, wrong, total - right - wrong)),
                *rate_cells(row, name),
            ]
            for title, name, right, wrong, total in (
                ("Good answers passed", "good_passed", row["tp"], row["fn"], row["n_good"]),
                ("Bad answers caught", "bad_caught", row["tn"], row["fp"], row["n_bad"]),
            )
        ),
    )


def _print_calibration(found: "Calibration") -> None:
    from regua.stats.rates import ALPHA

    row = found.row
    labels = count(found.n_labels, "held-back label" if row["n_tuning"] else "label")
    say(f"{row['suite']} · {row['check_name']} against {labels}\n", "bold")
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
            f"Over all labels, it favours {favoured} answers {figures}."
            if is_biased
            else f"Over all labels, its errors are not shown to go with length {figures}."
        )
    reasons = {"n_examples": "among its own examples", "n_tied": "with tied labels"}
    reasons["n_not_applicable"] = "that it does not apply to"
    reasons["n_picked"] = "that the review queue chose for failing"
    if left := [f"{row[name]:,} {reason}" for name, reason in reasons.items() if row[name]]:
        say(f"Answers left out: {', '.join(left)}.")
    if found.change:
        _print_change(row, found.change)
    _print_disagreements(found)


def _print_change(row: dict[str, Any], change: "Change") -> None:
    before = change.previous
    lines = [f"Edited: {', '.join(change.edited)}."] * bool(change.edited)
    labels = [f"{change.new_labels:,} new"] * bool(change.new_labels)
    labels += [f"{change.relabelled:,} changed"] * bool(change.relabelled)
    lines += [f"Labels that are not held back: {', '.join(labels)}."] * bool(labels)
    lines += ["The held-back labels have changed."] * change.are_held_labels_edited
    if bool(row["n_tuning"]) != bool(before["n_tuning"]):
        lines.append(
            f"The previous figures were of {'all' if row['n_tuning'] else 'half'} the labels."
        )
    for name, title in _FIGURES.items():
        shown = _kappa if name == "kappa" else percent
        if None not in (before[name], row[name]) and shown(before[name]) != shown(row[name]):
            lines.append(f"{title}: {shown(before[name])} → {shown(row[name])}")
    if change.fixed or change.broken:
        lines.append(
            f"Verdicts that you may read: {change.fixed:,} fixed, {change.broken:,} broken."
        )
    say(f"\nSince the calibration of {before['calibrated_at']:%Y-%m-%d %H:%M} UTC", "bold")
    for line in lines or ["Nothing has changed."]:
        say(f"  {line}")


def _print_disagreements(found: "Calibration") -> None:
    if tuning := found.row["n_tuning"]:
        say(
            "\nHalf of the labels are held back, so that tuning cannot flatter the judge. The "
            f"rates and kappa are of that half alone. On the other {tuning:,}, which you may "
            f"tune on, it disagrees with people {count(len(found.disagreements), 'time')}."
        )
    for one in found.disagreements[:_SHOWN]:
        news = " It was right last time." * one["was_right"]
        say(
            f"\n{one['place']}: people said {one['label']}, and it said {one['status']}.{news}",
            "bold",
        )
        for name, width in (("input", 88), ("output", 88), ("reason", 400)):
            say(f"  {name.capitalize() + ':':<8}{shorten(as_text(one[name] or ''), width)}")
    if found.disagreements:
        say(f"\n--json has all {len(found.disagreements):,} in full.", "dim")


def rate_cells(row: dict[str, Any], name: str) -> list[str]:
    return (
        ["–", "–"]
        if row[name] is None
        else [percent(row[name]), span(row[f"{name}_low"], row[f"{name}_high"])]
    )


def _kappa(kappa: float | None) -> str:
    return "undefined" if kappa is None else f"{kappa:.2f}"
