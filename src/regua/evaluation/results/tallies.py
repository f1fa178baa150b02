"""A run's verdicts case by case, whole and in slices, held as columns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regua.common.orders import ORIGINS
from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.slices import SLICED, SLICED_BY, WHOLE, open_scores
from regua.store.store import Store

_TEXTS = ("case_hash", "family_id", "origin", "selection")
_NUMBERS = ("n", "passed", "failed", "skipped", "traffic")
_COUNTS = """count(*) AS n, count(*) FILTER (status = 'pass') AS passed,
    count(*) FILTER (status = 'fail') AS failed, count(*) FILTER (status = 'skipped') AS skipped"""
_WHOLE = f"""
    CREATE TABLE whole AS SELECT row_number() OVER (ORDER BY case_id) - 1 AS place, *
    FROM (SELECT case_id, {", ".join(_TEXTS)}, coalesce(traffic, 0) AS traffic, {_COUNTS}
          FROM trials GROUP BY ALL)"""
_SLICES = f"""
    WITH sliced AS (
        SELECT dimension, value, place, status FROM ({SLICED}) JOIN whole USING (case_id)
        WHERE dimension IN {SLICED_BY})
    SELECT dimension, value, list(place), list(n), list(passed), list(failed), list(skipped)
    FROM (SELECT dimension, value, place, {_COUNTS} FROM sliced GROUP BY ALL)
    GROUP BY ALL ORDER BY dimension, value"""


class Tally(NamedTuple):
    """One case's trials."""

    case_hash: str
    family_id: str
    origin: str
    selection: str
    n: int
    passed: int
    failed: int
    skipped: int
    traffic: int = 0
    """The production rows that it stands for."""

    @property
    def at_most(self) -> int:
        """Its passes, if every unresolved trial were one."""
        return self.n - self.failed


class Cases(Mapping[str, Tally]):
    """Tallies by case. Looking one up builds them all, so work on a whole run uses the columns."""

    def __init__(self, about: pa.Table, places: Any, numbers: Sequence[Any]) -> None:
        """The slices of a run share `about`, and each has its own cases' `places` in it."""
        self._about, self._places, self._numbers = about, places, numbers
        self.n, self.passed, self.failed, self.skipped, self.traffic = numbers

    @classmethod
    def of(cls, tallies: Mapping[str, Tally]) -> "Cases":
        if isinstance(tallies, Cases):
            return tallies
        texts = {name: [getattr(one, name) for one in tallies.values()] for name in _TEXTS}
        about = {n: pa.array(own, pa.string()) for n, own in ({"case_id": tallies} | texts).items()}
        numbers = np.array([one[len(_TEXTS) :] for one in tallies.values()], dtype=np.int64)
        return cls(
            pa.table(about), np.arange(len(tallies)), [*numbers.reshape(-1, len(_NUMBERS)).T]
        )

    @property
    def at_most(self) -> Any:
        return self.n - self.failed

    def text(self, name: str) -> pa.Array:
        """`case_id`, or one of a tally's texts."""
        return self._about[name].take(self._places).combine_chunks()

    @property
    def families(self) -> Any:
        """Each case's, numbered from 0."""
        return self.text("family_id").dictionary_encode().indices.to_numpy().astype(np.intp)

    @cached_property
    def origin(self) -> str | None:
        """That of the headline cases."""
        return ORIGINS.first_or_none(self.text("origin").unique().to_pylist())

    @property
    def is_headline(self) -> Any:
        return pc.equal(self.text("origin"), self.origin or "").to_numpy(zero_copy_only=False)

    def places_of(self, case_ids: pa.Array) -> Any:
        """-1 for a case that is not here."""
        return pc.index_in(case_ids, self.text("case_id")).fill_null(-1).to_numpy()

    def take(self, chosen: Any) -> Self:
        """By a mask, or by places."""
        return type(self)(self._about, self._places[chosen], [own[chosen] for own in self._numbers])

    def weighed(self, case_ids: pa.Array, rows: Any) -> Self:
        """With this traffic in place of its own."""
        traffic, places = np.zeros(len(self), dtype=np.int64), self.places_of(case_ids)
        traffic[places[places >= 0]] = rows[places >= 0]
        return type(self)(self._about, self._places, [*self._numbers[:-1], traffic])

    def family_ids(self) -> dict[str, str]:
        return dict(zip(self, self.text("family_id").to_pylist(), strict=True))

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[str]:
        yield from self.text("case_id").to_pylist()

    def __getitem__(self, case_id: str) -> Tally:
        return self._by_case[case_id]

    @cached_property
    def _by_case(self) -> dict[str, Tally]:
        columns = [self.text(name).to_pylist() for name in _TEXTS]
        columns += [own.tolist() for own in self._numbers]
        return dict(zip(self, map(Tally._make, zip(*columns, strict=True)), strict=True))


Slice = tuple[str, str]
Tallies = Mapping[Slice, Mapping[str, Tally]]
"""By dimension and value, and then by case."""
ALL: Slice = (WHOLE, "")


def read_tallies(store: Store, run: RunResult, *, sliced: bool = False) -> dict[Slice, Cases]:
    """For the whole run, and if asked for its slices."""
    return {ALL: _whole(store, run)} | (_slices(store, run) if sliced else {})


# A day's baseline is read again for each candidate.
@lru_cache(4)
def _whole(store: Store, run: RunResult) -> Cases:
    with open_scores(store, run.suite, run.run_id) as database:
        database.execute(_WHOLE)
        rows = database.sql("FROM whole ORDER BY place").to_arrow_table().combine_chunks()
    numbers = [rows[name].to_numpy() for name in _NUMBERS]
    return Cases(rows.select(["case_id", *_TEXTS]), np.arange(len(rows)), numbers)


@lru_cache(4)
def _slices(store: Store, run: RunResult) -> dict[Slice, Cases]:
    whole = _whole(store, run)
    places = pa.table({"case_id": whole.text("case_id"), "place": np.arange(len(whole))})
    with open_scores(store, run.suite, run.run_id, whole=places) as database:
        rows = database.sql(_SLICES).to_arrow_table()
    found = {}
    for dimension, value, *lists in zip(*rows.columns, strict=True):
        order = np.argsort(lists[0].values.to_numpy())
        own, *numbers = (column.values.to_numpy()[order] for column in lists)
        cases = Cases(whole._about, own, [*numbers, whole.traffic[own]])
        found[dimension.as_py(), value.as_py()] = cases
    return found
