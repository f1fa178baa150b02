"""Pulling feedback and building a dataset from it, at two sizes. No candidate is asked."""

import random
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.measure import Usage, judge, judge_ratio, medians, regua_run, require, scaled, show
from benchmarks.synthetic import sentences, write_rows, write_suite

CASES, ROWS_A_CASE, DAYS = 100_000, 10, 30
_FORM = (
    "Hello, I am writing about my order number {0}, which was placed through your web shop and "
    "has still not arrived. {1}. Please tell me where it is. Thank you."
)
_NOTICE = (
    "This is an automatic message: the nightly export of your account's statements has failed "
    "again, and will be tried once more tomorrow. Reference {0}."
)


def _templated(n: int) -> list[str]:
    """Most of each text is shared, and yet few pairs are near: the worst case for MinHash."""
    return [_FORM.format(number, text[:50]) for number, text in enumerate(sentences(n))]


def _one_family(n: int) -> list[str]:
    return [_NOTICE.format(number) for number in range(n)]


def _rows(texts: list[str], copies: int) -> Iterator[dict[str, Any]]:
    chance, n_rows = random.Random(2), len(texts) * copies
    first = datetime.now(UTC) - timedelta(days=DAYS)
    for number in range(n_rows):
        case = number if number < len(texts) else chance.randrange(len(texts))
        yield {
            "id": f"row-{number}",
            "time": (first + timedelta(days=DAYS * number / n_rows)).isoformat(),
            "input": texts[case].upper() if chance.random() < 0.1 else texts[case],
            "output": "We are looking into it.",
            "rating": chance.choice(["up", "down"]),
            "expected": f"queue-{case % 7}",
        }


def _build(folder: Path, label: str, texts: list[str], copies: int, heldout: float) -> Usage:
    project = folder / f"{label}-{len(texts)}"
    write_rows(project, "rows.jsonl", _rows(texts, copies))
    start = datetime.now(UTC).date() - timedelta(days=DAYS)
    write_suite(project, start=start.isoformat(), heldout=heldout)
    used = regua_run(project)
    [pulled], [built] = used.printed["feedback"], used.printed["datasets"]
    require(f"Rows kept of {label}", pulled["kept"], len(texts) * copies)
    require(f"Cases of {label}", built["n_dev"] + built["n_heldout"], len(texts))
    show(f"{label}: {pulled['kept']:,} rows, {len(texts):,} cases", used)
    return used


def feedback(folder: Path, scale: float) -> None:
    """Feedback rows into a published dataset, and a tenth of them."""

    def both_sizes(
        label: str, make: Callable[[int], Iterable[str]], copies: int, heldout: float
    ) -> list[float]:
        def one_round(number: int) -> list[float]:
            many, few = (
                _build(folder / str(number), label, [*make(scaled(n, scale))], copies, heldout)
                for n in (CASES, CASES // 10)
            )
            return [many.wall, few.wall, many.megabytes]

        return medians(one_round)

    many, few, peak = both_sizes("varied", sentences, ROWS_A_CASE, 0.2)
    judge("peak memory", f"{peak:,.0f} MB", "under 2,000 MB", peak < 2000)
    judge_ratio("time against a tenth", many, few, 12)
    # Regua refuses to split a set that is one family, so these hold nothing out.
    for label, make in (("templated", _templated), ("one family", _one_family)):
        many, few, _ = both_sizes(label, make, 1, 0)
        judge_ratio(f"{label}: time against a tenth", many, few, 12)
