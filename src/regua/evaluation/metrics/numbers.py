"""Gathers a run's readings into its metrics' numbers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regua.evaluation.metrics.samples import Classes, Sample, Values
from regua.kinds.metrics.base import Form
from regua.stats.classes import NO_CLASS
from regua.store.store import Store
from regua.store.tables.metrics import MEASUREMENTS

NO_CLASS_NAME = "(no class)"
MAX_PARTS = 1000
"""Of a metric's fields, the commonest get a number."""
_COLUMNS = ["case_id", "metric", "part", "value", "expected", "predicted"]


@dataclass(frozen=True)
class Number:
    """One of a metric's numbers, for one run."""

    name: str
    form: Form
    sample: Sample | None
    """None if no trial was measured."""
    unresolved: int
    is_detail: bool = False
    """Whether it is of one class or one field."""

    def row(self) -> dict[str, Any]:
        """As the metrics view has it."""
        found = self.sample.estimate() if self.sample else (None, None, None)
        return (
            {"metric": self.name, "better": self.form.better, "unresolved": self.unresolved}
            | dict(zip(("value", "ci_low", "ci_high"), found, strict=True))
            | {"n": len(self.sample.case) if self.sample else 0}
        )


def run_metrics(store: Store, suite: str, run_id: str, families: Mapping[str, str]) -> "Numbers":
    files = store.select(MEASUREMENTS, suite, run_id=run_id)
    forms = files.files[0].keys["forms"] if files else {}
    return Numbers({n: Form(**form) for n, form in forms.items()}, files.arrow(_COLUMNS), families)


class Numbers:
    """The metrics' numbers on some cases. `families` has each of those cases' family."""

    def __init__(
        self, forms: Mapping[str, Form], readings: pa.Table, families: Mapping[str, str]
    ) -> None:
        self.numbers: dict[str, Number] = {}
        self.confusions: list[dict[str, Any]] = []
        if not forms:
            return
        ids = sorted(families)
        self._family = np.unique([families[case] for case in ids], return_inverse=True)[1]
        rows = readings.select(_COLUMNS)
        places = pc.index_in(rows["case_id"], pa.array(ids, pa.string()))
        rows = rows.set_column(0, "case", places).filter(places.is_valid())
        for name, form in forms.items():
            own = rows.filter(pc.equal(rows["metric"], name))
            unresolved, own = own["value"].null_count, own.filter(own["value"].is_valid())
            gather = self._of_classes if form.has_classes else self._of_parts
            for part, sample, is_detail in gather(name, form, own):
                full = f"{name}.{part}" if part else name
                self.numbers[full] = Number(full, form, sample, unresolved, is_detail)

    def _values(self, case: Any, values: Any, form: Form, is_of_answers: bool = False) -> Values:
        return Values(case, self._family[case], values.astype(float), form, is_of_answers)

    def _of_parts(
        self, name: str, form: Form, rows: pa.Table
    ) -> Iterator[tuple[str, Sample | None, bool]]:
        if not len(rows):
            yield from ((part, None, False) for part in form.parts)
            return
        case, values = rows["case"].to_numpy(), rows["value"].to_numpy()
        parts, numbers = _encoded(rows["part"])
        groups = _groups(numbers, len(parts))
        kept = sorted(range(len(parts)), key=lambda n: -len(groups[n]))[: MAX_PARTS + 1]
        for n in sorted(kept):
            is_detail = parts[n] not in form.parts
            yield parts[n], self._values(case[groups[n]], values[groups[n]], form), is_detail

    def _of_classes(
        self, name: str, form: Form, rows: pa.Table
    ) -> Iterator[tuple[str, Sample | None, bool]]:
        rows = rows.filter(rows["expected"].is_valid())  # Else it has been purged.
        if not len(rows):
            yield from ((part, None, False) for part in form.parts)
            return
        key = str.casefold if form.ignore_case else str
        spellings, spelled = _encoded(rows["expected"])
        names: dict[str, str] = {}
        for n in np.argsort(-np.bincount(spelled), kind="stable"):  # The commonest names its class.
            names.setdefault(key(spellings[n]), spellings[n])
        classes = sorted(names.values())
        number = {key(own): n for n, own in enumerate(classes)}
        label = np.array([number[key(own)] for own in spellings])[spelled]
        answers, answered = _encoded(rows["predicted"].fill_null(""))
        answer = np.array([number.get(key(own), NO_CLASS) for own in answers])[answered]
        case, is_right = rows["case"].to_numpy(), label == answer
        yield "accuracy", self._values(case, is_right, form), False
        yield "macro_f1", Classes(case, self._family[case], label, answer), False
        for part, of_trial in (("recall", label), ("precision", answer)):
            for own, group in zip(classes, _groups(of_trial, len(classes)), strict=True):
                sample = self._values(case[group], is_right[group], form, part == "precision")
                yield f"{part}.{own}", sample if len(group) else None, True
        shown = [*classes, NO_CLASS_NAME]
        cells = Counter(zip(label.tolist(), answer.tolist(), strict=True))
        self.confusions += [
            {"metric": name, "expected": shown[wanted], "predicted": shown[got], "n": n}
            for (wanted, got), n in sorted(cells.items())
        ]


def _encoded(column: pa.ChunkedArray) -> tuple[list[str], Any]:
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _groups(numbers: Any, n: int) -> list[Any]:
    """The places of each number from 0 to n - 1, found with one sort."""
    order = np.argsort(numbers, kind="stable")
    ends = np.searchsorted(numbers[order], np.arange(n + 1))
    return [order[first:last] for first, last in pairwise(ends)]
