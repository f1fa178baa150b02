"""How numbers are written for people."""

from collections.abc import Mapping
from typing import Any


def percent(rate: float, digits: int = 1) -> str:
    """Rounding never turns some failures into 100%, or some passes into 0%."""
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


def rate_text(row: Mapping[str, Any], digits: int = 1) -> str:
    """A range, if unresolved trials leave it open."""
    low, high = row["pass_rate"], row["pass_rate_max"]
    return percent(low, digits) if low == high else span(low, high, digits)
