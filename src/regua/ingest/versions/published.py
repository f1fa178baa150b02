"""Finds published versions, and reads their cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from datetime import date
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from regua.common.errors import InputError
from regua.common.values import as_input, as_structure, from_json
from regua.kinds.candidates.base import Case
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.datasets import CASES, DATASET_VERSIONS, DATASETS
from regua.suite.model import Suite


def days_versions(store: Store, suite: str) -> dict[date, str]:
    """Each day's version: the one published for it last."""
    files = store.select(DATASETS, suite).files
    return {date.fromisoformat(file.keys["day"]): file.keys["dataset_version"] for file in files}


def resolve_version(store: Store, suite: str, name: str | None = None) -> str:
    """The version that a day, an id or the start of one names. By default, the last day's."""
    days = {day.isoformat(): version for day, version in days_versions(store, suite).items()}
    if not days:
        raise InputError(f"{suite} has no dataset yet. Build one with: regua run {suite}")
    if name is None or name in days:
        return days[name or max(days)]
    known = [file.keys["dataset_version"] for file in store.select(DATASET_VERSIONS, suite).files]
    matches = [v for v in known if v.startswith((name, f"ds_{name}"))] if name else []
    if len(matches) != 1:
        problem = "several versions that start with" if matches else "no version or published day"
        raise InputError(f'{suite} has {problem} "{name}". See: regua dataset list {suite}')
    return str(matches[0])


def case_files(store: Store, suite: str, version: str, split: str) -> Selection:
    """The held-out split's file holds the withheld cases too, so filter its rows by `split`."""
    return store.select(CASES, suite, heldout=split != "dev", dataset_version=version)


class StoredCases:
    """One split of a version, without the cases that have been purged from it."""

    def __init__(self, store: Store, suite: Suite, version: str, split: str) -> None:
        self.files = case_files(store, suite.name, version, split)
        self._split, self._no_metadata = split, dict.fromkeys(suite.metadata_names)
        self._held: list[pa.RecordBatch] | None = None

    def rows(self, *columns: str) -> Iterator[dict[str, Any]]:
        return (row for batch in self._batches(columns) for row in batch.to_pylist())

    def arrow(self, *columns: str) -> pa.Table:
        schema = pa.schema(CASES.schema.field(name) for name in ("case_id", *columns))
        return pa.Table.from_batches(self._batches(columns), schema).combine_chunks()

    def _batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = list({"split", "input", "case_id", *columns})
        for batch in self.files.batches(names) if self._held is None else self._held:
            wanted = pc.and_(pc.equal(batch["split"], self._split), batch["input"].is_valid())
            yield batch.select(["case_id", *columns]).filter(wanted)

    def among(self, case_ids: Iterable[str]) -> Self:
        """A few of them, held in memory."""
        wanted, few = pa.array(case_ids, pa.string()), copy(self)
        few._held = [b.filter(pc.is_in(b["case_id"], wanted)) for b in self.files.batches()]
        return few

    def __iter__(self) -> Iterator[tuple[str, Case]]:
        for row in self.rows("input", "context", "metadata", "attachments"):
            yield row["case_id"], self.case(row)

    def case(self, row: dict[str, Any]) -> Case:
        metadata = {} if row["metadata"] == "{}" else from_json(row["metadata"])
        return Case(
            as_input(row["input"]),
            as_structure(row["context"]),
            self._no_metadata | metadata,
            from_json(attached) if (attached := row.get("attachments")) else [],
        )


def expected_of(row: dict[str, Any]) -> Any:
    return from_json(row["expected"]) if row["expected_is_json"] else row["expected"]


def parent_version(store: Store, suite: str, version: str) -> str:
    row = next(store.select(DATASET_VERSIONS, suite, dataset_version=version).rows())
    if row["parent_version"] is None:
        raise InputError(f"{version} has no parent. Name two versions from: regua dataset list")
    return str(row["parent_version"])


def list_versions(store: Store, suite: str | None) -> list[dict[str, Any]]:
    """Each version, oldest first, with the days whose version it now is."""
    versions = sorted(store.select(DATASET_VERSIONS, suite).rows(), key=lambda row: row["suite"])
    days = defaultdict(list)
    for name in {row["suite"] for row in versions}:
        for day, version in sorted(days_versions(store, name).items()):
            days[name, version].append(day.isoformat())
    return [row | {"days": days[row["suite"], row["dataset_version"]]} for row in versions]
