"""Finds near-duplicate texts: MinHash proposes pairs, and their exact similarity decides."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from regua.feedback.keys import fold

Indices = NDArray[np.intp]

_PERMUTATIONS = 512
_MISS_RATE = 1e-5
# Templated text puts everything in one bucket. Past this many pairs in a band, each text is
# compared only with those that sort nearest to it, which keeps the work linear.
_PAIRS_PER_BAND = 100_000
_PAIRS_PER_TEXT = 2
_CHUNK = 1024


def words_of(text: str) -> str:
    return " ".join(re.findall(r"\w+", fold(text)))


def trigrams(words: str) -> set[str]:
    padded = f" {words} "
    return {padded[index : index + 3] for index in range(len(padded) - 2)}


def components(n: int, left: Indices, right: Indices) -> Indices:
    """A label for each of n items, equal where a chain of these pairs connects them."""
    graph = sparse.coo_array((np.ones(len(left), dtype=bool), (left, right)), shape=(n, n))
    labels: Indices = connected_components(graph, directed=False)[1]
    return labels


def near_pairs(texts: Sequence[str], threshold: float, known: int = 0) -> tuple[Indices, Indices]:
    """Enough near pairs to connect every family; one that adds no connection may be left out.

    Pairs among the first `known` texts are not looked for.
    """
    usable = np.flatnonzero([bool(text) for text in texts])
    is_new = usable >= known
    found: list[NDArray[np.intp]] = [np.empty((2, 0), dtype=np.intp)]
    if is_new.any():
        signatures, sets = _sketch([texts[index] for index in usable.tolist()])
        family = np.arange(len(usable))
        rows = _rows_per_band(threshold)
        for start in range(0, _PERMUTATIONS - rows + 1, rows):
            left, right = _bucket_mates(signatures, start, rows, is_new)
            unsettled = family[left] != family[right]
            pairs = _similar(signatures, sets, left[unsettled], right[unsettled], threshold)
            found.append(pairs)
            # A known text must not join two families: each must meet its other relatives.
            if (among_new := pairs[:, is_new[pairs].all(axis=0)]).size:
                family = components(len(usable), *family[among_new])[family]
    left, right = usable[np.unique(np.concatenate(found, axis=1), axis=1)]
    return left, right


def _rows_per_band(threshold: float) -> int:
    """The widest bands that still all but never miss a pair at the threshold."""
    misses = {rows: (1 - threshold**rows) ** (_PERMUTATIONS // rows) for rows in range(2, 33)}
    return max((rows for rows, miss in misses.items() if miss <= _MISS_RATE), default=2)


def _sketch(texts: list[str]) -> tuple[NDArray[np.uint16], sparse.csr_array]:
    """Each text's MinHash signature, and its trigrams as a row of a matrix."""
    signatures = np.empty((len(texts), _PERMUTATIONS), dtype=np.uint16)
    numbers: dict[str, int] = {}
    columns, sizes = [], [0]
    for start in range(0, len(texts), _CHUNK):
        sets = [trigrams(text) for text in texts[start : start + _CHUNK]]
        hashes = np.array(RMinHash.digests_from_token_sets(sets, _PERMUTATIONS, 1), np.uint32)
        signatures[start : start + _CHUNK] = hashes & 0xFFFF
        listed = [numbers.setdefault(gram, len(numbers)) for grams in sets for gram in grams]
        columns.append(np.array(listed, dtype=np.int32))
        sizes += map(len, sets)
    flat = np.concatenate(columns)
    matrix = sparse.csr_array((np.ones(len(flat), dtype=np.int8), flat, np.cumsum(sizes)))
    matrix.sort_indices()
    return signatures, matrix


def _bucket_mates(
    signatures: NDArray[np.uint16], start: int, rows: int, is_new: NDArray[np.bool_]
) -> tuple[Indices, Indices]:
    """Pairs that agree on this band and hold a new text, nearest in sorted order first."""
    bucket = np.zeros(len(signatures), dtype=np.uint64)
    for column in signatures[:, start : start + rows].T:
        bucket = bucket * np.uint64(0x9E3779B97F4A7C15) + column
    following = (start + rows + np.arange(8)[::-1]) % _PERMUTATIONS
    order = np.lexsort((*signatures[:, following].T, bucket))
    bucket, new = bucket[order], np.flatnonzero(is_new[order])
    allowance, distance = _PAIRS_PER_BAND + _PAIRS_PER_TEXT * len(new), 0
    ahead = behind = new
    batch: list[tuple[Indices, Indices]] = []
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
    sizes, kept = np.diff(sets.indptr), [np.empty((2, 0), dtype=np.intp)]
    # Six standard errors below the threshold, a signature's estimate rules a pair out.
    needed = threshold * _PERMUTATIONS - 6 * np.sqrt(_PERMUTATIONS * threshold * (1 - threshold))
    for start, end in pairwise([*range(0, len(left), _CHUNK), len(left)]):
        one, other = left[start:end], right[start:end]
        likely = np.count_nonzero(signatures[one] == signatures[other], axis=1) >= needed
        one, other = one[likely], other[likely]
        shared = np.diff(sets[one].multiply(sets[other]).tocsr().indptr)
        near = shared >= threshold * (sizes[one] + sizes[other] - shared) - 1e-9
        kept.append(np.stack([one[near], other[near]]))
    return np.concatenate(kept, axis=1)
