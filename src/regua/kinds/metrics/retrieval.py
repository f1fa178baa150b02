"""How well a candidate ranks the documents that it retrieves."""

import math
import re
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from regua.calls.questions import Ask
from regua.common.settings import Text, reported_at
from regua.common.templates import TRIAL_NAMES, MissingDataError, Template
from regua.common.values import as_text, is_blank, read_structure
from regua.files.rows import dig
from regua.kinds.checks.base import CheckError, Trial
from regua.kinds.metrics.base import Form, Metric, Reading, as_number

_PARTS = ("recall", "mrr", "ndcg")


class Retrieval(Metric):
    type: Literal["retrieval"]
    """Recall, MRR and nDCG of the first `k` items of the context that the candidate returns."""
    relevant: Text = "{{ expected }}"
    """A template for the relevant documents: an id, a list of ids, or ids with their grades."""
    id: Text = "id"
    """The path to the id in each item of the context. An item that is text or a number is its own
    id."""
    k: int = Field(5, ge=1, le=10_000)
    """How many items count."""

    reads_retrieved: ClassVar[bool] = True

    @property
    def form(self) -> Form:
        return Form(self.better, (0, 1), parts=_PARTS)

    @property
    def needs(self) -> frozenset[str]:
        return super().needs.union(self._relevant.reads)

    def numbers_problem(self, part: str) -> str | None:
        return None if part in _PARTS else "its numbers are recall, mrr and ndcg"

    def read(self, trial: Trial, ask: Ask) -> list[Reading]:
        if not (grades := self._grades(self._relevant.render(trial.strict_values()))):
            return []  # With nothing to find, none of the three is defined.
        if trial.context is None:
            raise MissingDataError("the candidate returned no context")
        if not isinstance(trial.context, list):
            raise CheckError("the context that it returned is not a list")
        ids = [self._id_of(item) for item in trial.context[: self.k]]
        pieces = {piece.strip() for doc in grades for piece in re.split(r"[,;|]", doc)}
        if len(grades) == 1 and grades.keys().isdisjoint(ids) and not pieces.isdisjoint(ids):
            raise CheckError('its relevant ids are one text; write them as a list: ["a", "b"]')
        left = dict(grades)  # A second chunk of one document takes a place, and earns nothing.
        gains = [left.pop(own, 0.0) for own in ids]
        first = next((rank for rank, gain in enumerate(gains, 1) if gain), math.inf)
        ideal = sorted(grades.values(), reverse=True)[: self.k]
        found = (sum(map(bool, gains)) / len(grades), 1 / first, _dcg(gains) / _dcg(ideal))
        return [Reading(value, part) for part, value in zip(_PARTS, found, strict=True)]

    def _grades(self, relevant: Any) -> dict[str, float]:
        if isinstance(relevant := read_structure(relevant), dict):
            graded = {as_text(doc).strip(): as_number(grade) for doc, grade in relevant.items()}
            return {doc: grade for doc, grade in graded.items() if grade > 0}
        items = relevant if isinstance(relevant, list) else [relevant]
        return {self._id_of(item): 1.0 for item in items if not is_blank(item)}

    def _id_of(self, item: Any) -> str:
        own = dig(item, self.id) if isinstance(item, dict) else item
        if is_blank(own) or isinstance(own, list | dict):
            raise CheckError(f'a document has no "{self.id}"; set id to the key that holds its id')
        return as_text(own).strip()

    @cached_property
    def _relevant(self) -> Template:
        return Template(self.relevant, TRIAL_NAMES, typed=True)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("relevant"):
            _ = self._relevant
        return self


def _dcg(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
