"""Some of a table's files, and the ways to read them."""

import glob
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regua.store.log import StoredFile
from regua.store.schema import Table

BATCH_ROWS = 2048


def quoted(text: str) -> str:
    """Text as a SQL literal."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Selection:
    root: Path
    table: Table
    files: tuple[StoredFile, ...]
    """In the order committed."""

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def n_rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def paths(self) -> list[str]:
        return [str(self.root / file.path) for file in self.files]

    def where(self, wanted: Callable[[StoredFile], object]) -> "Selection":
        return replace(self, files=tuple(filter(wanted, self.files)))

    def last(self) -> "Selection":
        return replace(self, files=self.files[-1:])

    def batches(self, columns: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        schema = self._schema(columns)
        for path in self.paths:
            with pq.ParquetFile(path, pre_buffer=False) as file:
                stored = [name for name in schema.names if name in file.schema_arrow.names]
                # A row group is limited in bytes, so going by them bounds a batch of long answers.
                for batch in chain.from_iterable(
                    file.iter_batches(BATCH_ROWS, [group], stored, use_threads=False)
                    for group in range(file.num_row_groups)
                ):
                    yield pa.record_batch(
                        [
                            batch[field.name]
                            if field.name in stored
                            else pa.nulls(len(batch), field.type)
                            for field in schema
                        ],
                        schema=schema,
                    )

    def arrow(self, columns: Sequence[str] = ()) -> pa.Table:
        return pa.Table.from_batches(self.batches(columns), self._schema(columns))

    def rows(self, columns: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        for batch in self.batches(columns):
            yield from batch.to_pylist()

    def lookup(
        self, key: str, wanted: pa.Table, columns: Sequence[str]
    ) -> Iterator[tuple[pa.RecordBatch, pa.Table]]:
        """Our rows, whose `key` is unique, beside the wanted rows that have it, a batch at a time.

        Joining in DuckDB would hold several times the size of the long columns in memory.
        """
        places = pc.index_in(wanted[key], self.arrow([key])[key]).fill_null(-1).to_numpy()
        order = np.argsort(places, kind="stable")
        places, done = places[order], 0
        for batch in self.batches(columns):
            first, last = np.searchsorted(places, [done, done + len(batch)])
            yield batch.take(places[first:last] - done), wanted.take(order[first:last])
            done += len(batch)

    def sql(self) -> str:
        """A subquery with the table's present columns, whichever its files were written with."""
        by_layout = defaultdict(list)
        for file, path in zip(self.files, self.paths, strict=True):
            by_layout[file.layout].append(quoted(glob.escape(path)))
        # Hive partitioning would read a folder named a=1 above the store as a column.
        reads = [
            f"SELECT * FROM read_parquet([{', '.join(paths)}], hive_partitioning = false)"
            for paths in by_layout.values()
        ]
        if self.table.layout not in by_layout:
            nulls = (
                f'NULL::{column.type.replace("JSON", "VARCHAR")} AS "{column.name}"'
                for column in self.table.columns
            )
            reads.insert(0, f"SELECT {', '.join(nulls)} WHERE false")
        return f"({' UNION ALL BY NAME '.join(reads)})"

    def _schema(self, columns: Sequence[str]) -> pa.Schema:
        schema = self.table.schema
        return pa.schema([schema.field(name) for name in columns]) if columns else schema
