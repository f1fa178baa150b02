"""How numbers are written for people."""

from collections.abc import Mapping
from typing import Any


def percent(rate: float, digits: int = 1) -> str:
    """Rounding never turns some failures into 100%, or some passes into 0%."""
    if not digits and 0 < min(rate, 1 - rate) < 0.01:  # Else 99.7% would read as 99%.
        digits = 1
    step = 10**-digits
    shown = rate * 100 if rate in (0, 1) else min(max(rate * 100, step), 100 - step)
    return f"{shown:.{digits}f}%"


def span(low: float, high: float, digits: int = 1) -> str:
    first, last = percent(low, digits), percent(high, digits)
    return last if first == last else f"{first.removesuffix('%')}–{last}"


def points(diff: float) -> str:
    """A difference of two rates, in percentage points."""
    return f"{diff * 100:+.1f}".replace("-", "−") if diff else "0.0"


def points_span(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "–"
    if not amount:
        return "$0"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${max(amount, 0.0001):.4f}"


def count(number: float, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if number == 1 else 's'}"


def amount(number: float) -> str:
    """With several trials, a case can be partly fixed."""
    return f"{number:,.1f}".removesuffix(".0")


def shorten(text: str | None, limit: int) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def figure(value: float | None, sign: str = "") -> str:
    """A metric's value, to three digits or to the unit. `sign` is + for a difference."""
    if value is None:
        return "–"
    size = abs(value)
    if size and not 1e-4 <= size < 1e12:
        return f"{value:{sign}.2e}".replace("-", "−", 1 if value < 0 else 0)
    digits = 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 1 else 3
    return f"{value + 0.0:{sign},.{digits + 2 * (0 < size < 0.01)}f}".replace("-", "−")


def figure_span(low: float | None, high: float | None, sign: str = "") -> str:
    return "–" if low is None else f"{figure(low, sign)} to {figure(high, sign)}"


def traffic_note(result: Mapping[str, Any]) -> str:
    """What a run's rate by traffic is of."""
    rows, share = (
        count(result["traffic_rows"], "production row"),
        percent(result["traffic_share"], 0),
    )
    note = f"By traffic, these cases stand for {rows}, which are {share} of the recent ones."
    if filtered := result["traffic_filtered"]:
        note += f" That is after the where or sample of {', '.join(filtered)}."
    return note
