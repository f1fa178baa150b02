"""Stores one part of a source: its rows with their text, without it, and its rejects."""

from dataclasses import dataclass
from typing import Any

from regua import clock
from regua.errors import InputError
from regua.feedback.rows import RowCleaner, placement
from regua.files.rows import BadValueError, Columns, Reject
from regua.progress import Progress
from regua.sources.base import Part, Source
from regua.sources.times import AmbiguousDateError
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.store.store import Store
from regua.store.tables.feedback import FEEDBACK, FEEDBACK_TEXT, REJECTS
from regua.store.transaction import Rows, Transaction, Writer
from regua.suite.model import Suite
from regua.values import as_input, as_structure, digest

# These take effect when cases are merged, so a change to them needs no second read.
_APPLIED_LATER = {"name", "curated", "origin", "split", "max_rejects"}
_REJECTS_SHOWN = 5


@dataclass
class PartStore:
    store: Store
    transaction: Transaction
    suite: Suite
    source: Source
    progress: Progress

    def __post_init__(self) -> None:
        self.stored = self.store.select(FEEDBACK_TEXT, self.suite.name, source=self.source.label)
        self._by_part = {file.keys["part"]: file for file in self.stored.files}
        self._settings = self.source.model_dump(
            mode="json", exclude=_APPLIED_LATER, exclude_defaults=True
        )
        self._placed_by = digest(self.suite.start, self.suite.dedupe)
        self._in_use = {file.keys["part"] for file in self._files(FEEDBACK).files}
        self._known = {name for file in self.stored.files for name in file.keys["columns"]}
        self._read: dict[str, Columns] = {}

    def update(self, part: Part) -> None:
        stamp = part.stamp and digest(part.stamp, self._settings)
        before = self._by_part.get(part.name)
        if stamp and before and before.keys["stamp"] == stamp:
            return
        self._read[part.name] = columns = self.source.columns()
        rows = self._text_writer(part.name, {"stamp": stamp, "read": 0, "filtered": 0})
        rejects = self._fill(rows, part, columns)
        rows.keys |= {"columns": [digest(name, length=6) for name in columns.names]}
        rows.keys |= {"found": sorted(columns.found)}
        self._check_for_renames(part.name, columns)
        if before and before.rows and not rows.keys["read"]:
            self.progress.note(f"{part.name} is now empty, so its {before.rows:,} rows are gone.")
        self.transaction.supersede(self._files(REJECTS, part=part.name))
        if rejects:
            located = [{"location": f"{part.name}:{r.place}", "reason": r.reason} for r in rejects]
            self._write(REJECTS, part.name, located)
        self._replace(part.name, self._keeping_first_pulls(part.name, rows))

    def finish(self) -> None:
        """Checks the source as a whole, and brings the parts that were not read up to date."""
        unread = [file for name, file in self._by_part.items() if name not in self._read]
        found = {field for file in unread for field in file.keys["found"]}
        found.update(*(columns.found for columns in self._read.values()))
        for name, columns in self._read.items():
            for field in columns.lacking(columns.mapped - found) if columns.names else ():
                raise columns.missing_column(name, field)
        for file in unread:
            name = file.keys["part"]
            if file.keys["placed_by"] != self._placed_by or name not in self._in_use:
                self._place_again(name, file.keys)

    def _fill(self, writer: Writer, part: Part, columns: Columns) -> list[Reject]:
        cleaner, pulled_at = RowCleaner(self.suite, self.source), clock.now()
        rejects: list[Reject] = []
        for row in part.read(columns):
            writer.keys["read"] += 1
            if isinstance(row, Reject):
                rejects.append(row)
                continue
            try:
                cleaned = cleaner.clean(row.values)
            except BadValueError as error:
                rejects.append(Reject(row.place, str(error)))
            except AmbiguousDateError as error:
                raise InputError(f"{part.name}:{row.place}: {error}") from None
            else:
                if cleaned is None:
                    writer.keys["filtered"] += 1
                else:
                    writer.add(cleaned | {"position": row.place, "first_pulled_at": pulled_at})
        if len(rejects) > self.source.max_rejects * writer.keys["read"]:
            listed = (f"  {part.name}:{r.place}: {r.reason}" for r in rejects[:_REJECTS_SHOWN])
            raise InputError(
                f"{len(rejects):,} of the {writer.keys['read']:,} rows of {part.name} cannot be "
                f"read, which is over {self.source.max_rejects * 100:g}% (max_rejects). "
                "Nothing was stored.\n" + "\n".join(listed)
            )
        return rejects

    def _check_for_renames(self, name: str, columns: Columns) -> None:
        """JSON may leave out an empty key. But one gone just as a new one appears was renamed."""
        if self._known and {digest(n, length=6) for n in columns.names} - self._known:
            for field in columns.lacking(columns.mapped):
                if all(field in file.keys["found"] for file in self.stored.files if file.rows):
                    raise columns.missing_column(name, field)

    def _keeping_first_pulls(self, part: str, fresh: Writer) -> Selection:
        """A row that is delivered again must not outrank an edit that came in between."""
        rows = fresh.close()
        if not self.stored or "id" not in fresh.keys["found"]:
            return rows
        kept = self._text_writer(part, fresh.keys)
        with self.store.sql(fresh=rows, stored=self.stored) as database:
            query = """
                SELECT fresh.* REPLACE (coalesce(first, first_pulled_at) AS first_pulled_at)
                FROM fresh LEFT JOIN (
                    SELECT row_hash, min(first_pulled_at) AS first
                    FROM stored SEMI JOIN fresh USING (row_hash) GROUP BY row_hash
                ) USING (row_hash)"""
            kept.extend(database.sql(query).to_arrow_reader(8192))
        self.transaction.drop(fresh)
        return kept.close()

    def _place_again(self, part: str, keys: dict[str, Any]) -> None:
        writer = self._text_writer(part, keys)
        for row in self._files(FEEDBACK_TEXT, part=part).rows():
            input, context = as_input(row["input"]), as_structure(row["context"])
            writer.add(row | placement(self.suite, input, context, row["time"]))
        self._replace(part, writer.close())

    def _replace(self, part: str, rows: Selection) -> None:
        self.transaction.supersede(self._files(FEEDBACK_TEXT, part=part))
        self.transaction.supersede(self._files(FEEDBACK, part=part))
        self._write(FEEDBACK, part, rows.arrow(FEEDBACK.schema.names))

    def _text_writer(self, part: str, keys: dict[str, Any]) -> Writer:
        keys = keys | {"source": self.source.label, "part": part, "placed_by": self._placed_by}
        return self.transaction.writer(FEEDBACK_TEXT, self.suite.name, heldout=True, **keys)

    def _write(self, table: Table, part: str, rows: Rows) -> None:
        self.transaction.write(table, self.suite.name, rows, source=self.source.label, part=part)

    def _files(self, table: Table, **keys: Any) -> Selection:
        return self.store.select(table, self.suite.name, source=self.source.label, **keys)
