"""Finds near-duplicate texts: MinHash proposes pairs, and their exact similarity decides."""

import re
import struct
from collections.abc import Sequence
from functools import cache
from itertools import starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray
from rensa import RMinHash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from regua.common.values import digest
from regua.ingest.cases.shingles import (
    CHARS_A_CHUNK,
    Indices,
    Passages,
    chunks,
    mixed,
    trigram_sets,
)
from regua.ingest.feedback.keys import fold

_PERMUTATIONS = 512
_MISS_RATE = 1e-5
# Templated text puts everything in one bucket. Past this many pairs in a band, each text is
# compared only with those that sort nearest to it, which keeps the work linear.
_PAIRS_PER_BAND = 100_000
_PAIRS_PER_TEXT = 2
_FEW = 256  # So many signatures stay in the processor's cache.
# In Hindi, Thai and many other scripts, vowels are marks that follow a letter.
_WORD = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)  # The same, several times as fast.
_as_bytes = struct.Struct(f"{_PERMUTATIONS}I").pack
_BAND = np.dtype("<u4")
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Near(NamedTuple):
    """Enough near pairs to connect every family; one that adds no connection may be left out."""

    left: Indices
    right: Indices
    sketches: list[bytes | None]
    """One for each text, unless it is empty."""


def words_of(text: str) -> str:
    return " ".join((_ASCII_WORD if text.isascii() else _WORD).findall(fold(text)))


def components(n: int, left: Indices, right: Indices) -> Indices:
    """A label for each of n items, equal where a chain of these pairs connects them."""
    graph = sparse.coo_array((np.ones(len(left), dtype=bool), (left, right)), shape=(n, n))
    labels: Indices = connected_components(graph, directed=False)[1]
    return labels


def near_pairs(
    texts: Sequence[str], threshold: float, known: int = 0, sketches: Sequence[bytes | None] = ()
) -> Near:
    """Pairs among the first `known` texts are not looked for.

    `sketches` are what earlier calls gave for those. Such a text is read again only if its sketch
    shares a band with that of a new one.
    """
    rows, every = _rows_per_band(threshold), [*sketches, *[None] * (len(texts) - len(sketches))]
    sketched = np.flatnonzero([bool(text and one) for text, one in zip(texts, every, strict=True)])
    read = np.setdiff1d(np.flatnonzero([bool(text) for text in texts]), sketched, True)
    if not len(read):
        return Near(read, read, every)
    sets, signatures, bands = _sketch([texts[index] for index in read.tolist()], rows)
    for index, row in zip(read.tolist(), bands, strict=True):
        every[index] = row.tobytes()
    stored = np.frombuffer(b"".join(every[index] or b"" for index in sketched.tolist()), _BAND)
    if len(stored):
        is_shared = np.asarray(pc.is_in(stored, pa.array(bands[read >= known].ravel())))
        if len(mates := sketched[is_shared.reshape(len(sketched), -1).any(axis=1)]):
            their_sets, theirs, _ = _sketch([texts[index] for index in mates.tolist()], rows)
            sets, signatures = sparse.vstack([their_sets, sets]), np.vstack([theirs, signatures])
            read = np.concatenate([mates, read])
    kept = [texts[index] for index in read.tolist()]
    left, right = read[_connect(kept, sets, signatures, read >= known, threshold)]
    return Near(left, right, every)


@cache
def sketch_method(threshold: float) -> str:
    """Sketches can be compared only while this stays the same. An upgrade may change it."""
    return digest(_sketch(["any text will do"], _rows_per_band(threshold))[2].tolist())


def _sketch(
    texts: Sequence[str], rows: int
) -> tuple[sparse.csr_array, NDArray[np.uint16], NDArray[np.uint32]]:
    """Each text's trigrams, its signature, and a hash of each band of that."""
    signatures = _signatures(sets := trigram_sets(texts))
    bands = np.empty((len(texts), _PERMUTATIONS // rows), _BAND)
    for start in range(0, len(texts), _FEW):
        chunk = signatures[start : start + _FEW, : bands.shape[1] * rows]
        hashes = np.zeros((len(chunk), bands.shape[1]), np.uint64)
        for row in range(rows):
            hashes = hashes * _ODD + chunk[:, row::rows]
        bands[start : start + _FEW] = mixed(hashes) >> np.uint64(32)
    return sets, signatures, bands


def _connect(
    texts: Sequence[str],
    sets: sparse.csr_array,
    signatures: NDArray[np.uint16],
    is_new: NDArray[np.bool_],
    threshold: float,
) -> NDArray[np.intp]:
    found: list[NDArray[np.intp]] = [np.empty((2, 0), dtype=np.intp)]
    if not is_new.any():
        return found[0]
    passages, family = Passages(texts, np.diff(sets.indptr)), np.arange(len(texts))
    rows = _rows_per_band(threshold)
    for start in range(0, _PERMUTATIONS - rows + 1, rows):
        mates = np.stack(_bucket_mates(signatures, passages, start, rows, is_new))
        mates = mates[:, family[mates[0]] != family[mates[1]]]
        # One changed word spoils more passages than trigrams, so half the threshold is asked.
        left, right = mates[:, passages.overlap(*mates) >= threshold / 2]
        pairs = _similar(signatures, sets, left, right, threshold)
        found.append(pairs)
        # A known text must not join two families: each must meet its other relatives.
        if (among_new := pairs[:, is_new[pairs].all(axis=0)]).size:
            family = components(len(texts), *family[among_new])[family]
    return np.unique(np.concatenate(found, axis=1), axis=1)


def _rows_per_band(threshold: float) -> int:
    """The widest bands that still all but never miss a pair at the threshold."""
    misses = {rows: (1 - threshold**rows) ** (_PERMUTATIONS // rows) for rows in range(2, 33)}
    return max((rows for rows, miss in misses.items() if miss <= _MISS_RATE), default=2)


def _signatures(sets: sparse.csr_array) -> NDArray[np.uint16]:
    """Each text's MinHash signature."""
    signatures = np.empty((sets.shape[0], _PERMUTATIONS), dtype=np.uint16)
    for chunk in chunks(np.maximum(np.diff(sets.indptr), CHARS_A_CHUNK // _FEW), CHARS_A_CHUNK):
        ends = sets.indptr[chunk.start : chunk.stop + 1]
        hashes = mixed(sets.indices[ends[0] : ends[-1]].astype(np.uint64))
        rows = RMinHash.digest_matrix_from_flat_token_hashes(
            hashes, (ends - ends[0]).tolist(), _PERMUTATIONS, 1
        ).to_rows()
        whole = np.frombuffer(b"".join(starmap(_as_bytes, rows)), np.uint32)
        signatures[chunk] = whole.reshape(len(rows), -1) & 0xFFFF
    return signatures


def _bucket_mates(
    signatures: NDArray[np.uint16],
    passages: Passages,
    start: int,
    rows: int,
    is_new: NDArray[np.bool_],
) -> tuple[Indices, Indices]:
    """Pairs that agree on this band and hold a new text, nearest in sorted order first."""
    bucket = np.zeros(len(signatures), dtype=np.uint64)
    for column in signatures[:, start : start + rows].copy().T:
        bucket = bucket * _ODD + column
    # Most texts are alone in their bucket, and need no place in the order.
    ranked = np.sort(bucket)
    shared = pa.array(ranked[1:][ranked[1:] == ranked[:-1]])
    order = np.flatnonzero(pc.is_in(bucket, shared))
    following = (start + rows + np.arange(8)[::-1]) % _PERMUTATIONS
    keys = (*signatures[np.ix_(order, following)].T, passages.sort_key(order, start))
    order = order[np.lexsort((*keys, bucket[order]))]
    bucket, new = bucket[order], np.flatnonzero(is_new[order])
    allowance, distance = _PAIRS_PER_BAND + _PAIRS_PER_TEXT * np.count_nonzero(is_new), 0
    ahead = behind = new
    batch: list[tuple[Indices, Indices]] = [(new[:0], new[:0])]
    while allowance > 0 and (len(ahead) or len(behind)):
        distance += 1
        ahead = ahead[ahead + distance < len(order)]
        ahead = ahead[bucket[ahead + distance] == bucket[ahead]]
        behind = behind[behind >= distance]
        behind = behind[bucket[behind - distance] == bucket[behind]]
        after_known = behind[~is_new[order[behind - distance]]]
        batch += [(ahead, ahead + distance), (after_known - distance, after_known)]
        allowance -= len(ahead) + len(after_known) + 16
    left, right = map(np.concatenate, zip(*batch, strict=True))
    return order[left], order[right]


def _similar(
    signatures: NDArray[np.uint16],
    sets: sparse.csr_array,
    left: Indices,
    right: Indices,
    threshold: float,
) -> NDArray[np.intp]:
    """The pairs whose Jaccard similarity reaches the threshold, as two rows."""
    # Six standard errors below the threshold, a signature's estimate rules a pair out.
    needed = threshold * _PERMUTATIONS - 6 * np.sqrt(_PERMUTATIONS * threshold * (1 - threshold))
    agreed = np.empty(len(left), np.uint16)
    for start in range(0, len(left), _FEW):
        chunk = slice(start, start + _FEW)
        equal = signatures[left[chunk]] == signatures[right[chunk]]
        agreed[chunk] = np.bitwise_count(equal.view(np.uint64)).sum(axis=1)
    left, right = left[agreed >= needed], right[agreed >= needed]
    sizes, kept = np.diff(sets.indptr), [np.empty((2, 0), dtype=np.intp)]
    for chunk in chunks(sizes[left] + sizes[right], CHARS_A_CHUNK):
        one, other = left[chunk], right[chunk]
        shared = np.diff(sets[one].multiply(sets[other]).tocsr().indptr)
        near = shared >= threshold * (sizes[one] + sizes[other] - shared) - 1e-9
        kept.append(np.stack([one[near], other[near]]))
    return np.concatenate(kept, axis=1)
