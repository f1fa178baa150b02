"""A person's text outside the rows that are theirs: in notes, ids, names and files' keys."""

from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import regex

from regua.common.values import leaves
from regua.ingest.privacy.erase import erase
from regua.ingest.privacy.search import TextSearch
from regua.store.log import StoredFile
from regua.store.store import Store
from regua.store.tables import every_table
from regua.store.tables.candidates import CANDIDATES, TRIES
from regua.store.tables.decisions import EXPERIMENTS, NOTIFICATIONS
from regua.store.tables.feedback import ERASURES, REJECTS
from regua.store.tables.metrics import CONFUSIONS, MEASUREMENTS, METRICS

NOTES = {
    REJECTS: ["reason"],
    ERASURES: ["reason"],
    EXPERIMENTS: ["hypothesis", "reason"],
    NOTIFICATIONS: ["message"],
    CANDIDATES: ["prompt", "settings"],
    TRIES: ["subset"],
    MEASUREMENTS: ["part"],
    METRICS: ["metric"],
    CONFUSIONS: ["expected", "predicted"],
}
"""Free text that belongs to no case, and is erased a cell at a time."""

# A few digits that are searched for will turn up by chance in one of our hashes.
_HASH = regex.compile(r"(?=[0-9]*[a-f])[0-9a-f]{8,}")


def erase_notes(store: Store, suite: str, search: TextSearch) -> Counter[str]:
    """Returns how many cells it erased, by table."""

    def holds(column: str, _: StoredFile, rows: pa.RecordBatch) -> pa.Array:
        return search.among(rows[column])

    erased = Counter[str]()
    for table, columns in NOTES.items() if search else ():
        for column in columns:
            with store.transaction() as transaction:
                files = store.select(table, suite)
                erased[table.name] += erase(transaction, files, partial(holds, column), column)
    return +erased


def remains(store: Store, suite: str, search: TextSearch) -> list[str]:
    """Each column of any table, and each file key, in which the text is still found."""

    def holds(value: object) -> bool:
        return (
            isinstance(value, str)
            and search.finds_in(value)
            and search.finds_in(_HASH.sub("#", value))
        )

    places = set()
    for table in every_table() if search else ():
        files = store.select(table, suite)
        for file in files.files:
            keys = (key for key, value in file.keys.items() if any(map(holds, leaves(value))))
            places |= {f"the log's {table.name}.{key}" for key in keys}
        texts = [f.name for f in table.schema if f.type in (pa.string(), pa.list_(pa.string()))]
        for batch in files.batches(texts):
            for name, column in zip(texts, batch.columns, strict=True):
                values = column.flatten() if pa.types.is_list(column.type) else column
                if any(map(holds, pc.unique(values).to_pylist())):
                    places.add(f"{table.name}.{name}")
    return sorted(places)
