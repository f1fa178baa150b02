"""Reads what a team's own code or service says beside its answer."""

import math
from collections.abc import Mapping
from typing import Any

from regua.calls.base import Answer, CallError, Price
from regua.common.errors import suggest
from regua.common.values import as_text

PARTS = ("output", "context", "transcript", "outcome", "usage")


def require_known_parts(parts: Mapping[str, Any]) -> None:
    for key in parts:
        if key not in PARTS:
            problem = f'it returned the unknown key "{key}". {suggest(str(key), PARTS)}'
            raise CallError(problem, may_be_billed=True)


def to_answer(parts: Mapping[str, Any], price: Price | None, lack: str = "") -> Answer:
    """`lack` is the error, if the caller already knows that the output is missing."""
    try:
        answer = _read(parts, price)
    except CallError as error:
        raise CallError(lack or str(error), may_be_billed=True) from None
    if lack or answer.output is answer.transcript is answer.outcome is None:
        unreadable = CallError(lack or "it gave no output", may_be_billed=True)
        unreadable.cost_usd = answer.cost_usd if parts.get("usage") else None
        raise unreadable
    return answer


def _read(parts: Mapping[str, Any], price: Price | None) -> Answer:
    output, usage = parts.get("output"), parts.get("usage") or {}
    if not isinstance(usage, dict):
        raise CallError("usage must be a mapping of input_tokens, output_tokens and cost_usd")
    tokens_in = _amount(usage, "input_tokens", "prompt_tokens")
    tokens_out = _amount(usage, "output_tokens", "completion_tokens")
    answer = Answer(
        output=None if output is None else as_text(output),
        context=parts.get("context"),
        transcript=parts.get("transcript"),
        outcome=parts.get("outcome"),
        input_tokens=None if tokens_in is None else int(tokens_in),
        output_tokens=None if tokens_out is None else int(tokens_out),
        cost_usd=_amount(usage, "cost_usd"),
    )
    if answer.cost_usd is None and price:
        answer.cost_usd = price.of(answer.input_tokens, answer.output_tokens)
    return answer


def _amount(usage: dict[str, Any], *names: str) -> float | None:
    for name in names:
        if (value := usage.get(name)) is not None:
            if (
                not isinstance(value, int | float)
                or not math.isfinite(value)
                or not 0 <= value < 1e15
            ):
                raise CallError(f"usage.{name} must be a number, 0 or more")
            return float(value)
    return None
