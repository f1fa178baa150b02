"""One description of a result, shown as text or, in a notebook, as HTML."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from regua.common.figures import Rate
from regua.common.wording import dollars, shorten, span

# A notebook would read text between two dollar signs as mathematics.
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        lines = [[shorten(cell, 60) for cell in row] for row in (self.headers, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            shown = (escape(shorten(cell, 300)) for cell in cells)
            return "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in shown)

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self.rows)
        head = line("th", self.headers)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


class Displayed:
    def _blocks(self) -> Iterable[str | Grid]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(b if isinstance(b, str) else b.text() for b in self._blocks())

    def _repr_html_(self) -> str:
        blocks = (
            f'<p style="white-space:pre-wrap">{escape(b)}</p>' if isinstance(b, str) else b.html()
            for b in self._blocks()
        )
        return f"<div {_NO_MATH}>{''.join(blocks)}</div>"


def rates(rows: Sequence[Mapping[str, Any]], *naming: str) -> Iterator[str | Grid]:
    """Rows of `results` or `tries`. A rate that errors or skips leave open is a range."""
    counts = ("n_cases", "passed", "failed", "errored", "skipped")
    headers = [*naming, "pass rate", "95% interval", "cases", *counts[1:], "paid"]
    lines = [
        [
            *(str(row[name]) for name in naming),
            *(str(Rate.of(row)), span(row["ci_low"], row["ci_high"])),
            *(f"{row[name]:,}" for name in counts),
            dollars(row["paid_usd"]),
        ]
        for row in rows
        if row["n_cases"]
    ]
    if lines:
        yield Grid(headers, lines)
    yield from (f"{r['candidate']} stopped early: {r['stopped']}" for r in rows if r["stopped"])
