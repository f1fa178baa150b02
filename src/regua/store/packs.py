"""Compaction: many small files of one table become one pack, and keep their names and keys."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from regua.store.log import StoredFile
from regua.store.schema import Column, Table
from regua.store.selection import OFFSET, Selection
from regua.store.storage import Blob
from regua.store.writer import Writer

FILES_A_PACK = 32
_SMALL_BYTES = 4 << 20
_PACK_BYTES = 32 << 20
_GROUP_BYTES = 24 << 20


def due_for_packing(files: Selection, *, small_ones: bool) -> Iterator[Selection]:
    """Each new pack's files. A pack that holds superseded rows is always written again."""
    for heldout in (False, True):
        by_blob: dict[Blob, list[StoredFile]] = defaultdict(list)
        for file in files.files:
            if file.heldout == heldout:
                by_blob[file.blob].append(file)
        due = {blob for blob, its in by_blob.items() if sum(f.rows for f in its) < blob.rows}
        # Another layout may be a newer release's, with columns that this one would drop.
        small = {
            b
            for b in by_blob
            if files.table.is_packed and b.size < _SMALL_BYTES and b.layout == files.table.layout
        }
        if small_ones and len(small) >= FILES_A_PACK:
            due |= small
        members: list[StoredFile] = []
        size = 0
        for blob in filter(due.__contains__, by_blob):
            members += by_blob[blob]
            if (size := size + blob.size) >= _PACK_BYTES:
                yield replace(files, files=tuple(members))
                members, size = [], 0
        if members:
            yield replace(files, files=tuple(members))


def pack_writer(members: Selection) -> Writer:
    first, table = members.files[0], members.table
    wider = Table(table.name, (*table.columns, Column(OFFSET, "BIGINT")))
    return Writer(members.storage, wider, first.suite, first.heldout, {}, group_bytes=_GROUP_BYTES)


def fill_pack(writer: Writer, members: Selection) -> Blob:
    offsets, done = np.cumsum([0, *(file.rows for file in members.files)]), 0
    for batch in members.batches():
        files = np.searchsorted(offsets, np.arange(done, done + len(batch)), "right") - 1
        writer.extend(batch.append_column(OFFSET, pa.array(offsets[files])))
        done += len(batch)
    [written] = writer.close().files
    assert written.rows == members.n_rows, "a pack must hold all the rows of its files"
    return replace(written.blob, layout=members.table.layout)
