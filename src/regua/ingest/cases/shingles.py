"""Cuts texts into the overlapping pieces that their similarity is measured by."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.intp]

CHARS_A_CHUNK = 1 << 19
"""Hashing takes about 50 bytes a character, so long texts go a few at a time."""
_ODD = np.uint64(0x9E3779B97F4A7C15)
_COLUMNS = (1 << 31) - 1
_SHORTEST_CROWDED = 200
_DOUBLINGS = 3  # Passages of 12, 24 and 48 characters.
_SAMPLES = 256
_MARKS = np.arange(_SAMPLES, dtype=np.uint64) << np.uint64(56)


def chunks(sizes: NDArray[np.integer], most: int) -> Iterator[slice]:
    """Runs of items whose sizes add up to at most so much. A larger item is a run by itself."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        room = ends[start] - sizes[start] + most
        stop = max(int(np.searchsorted(ends, room, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def trigram_sets(texts: Sequence[str]) -> sparse.csr_array:
    """A row for each text, with a cell at the 31-bit hash of each of its trigrams."""
    lengths = np.array([len(text) for text in texts])
    columns, sizes = [], [np.zeros(1, np.intp)]
    for chunk in chunks(lengths, CHARS_A_CHUNK):
        # One trigram is centred on each character, and none on the space between two texts.
        between = np.cumsum(lengths[chunk][:-1] + 1) - 1
        hashes = np.delete(_trigrams(" ".join(texts[chunk])), between) >> np.uint64(32)
        row = np.repeat(np.arange(len(lengths[chunk])), lengths[chunk])
        cells = np.sort(row << 32 | hashes.astype(np.int64) % _COLUMNS)
        cells = cells[np.diff(cells, prepend=-1) > 0]
        columns.append((cells & 0xFFFFFFFF).astype(np.int32))
        sizes.append(np.bincount(cells >> 32))
    flat, ends = np.concatenate(columns), np.cumsum(np.concatenate(sizes))
    # With wider ends, SciPy would widen every column number too.
    ends = ends.astype(sparse.get_index_dtype(maxval=len(flat)))
    return sparse.csr_array((np.ones(len(flat), np.int8), flat, ends), (len(texts), _COLUMNS))


class Passages:
    """Samples of the longer passages of the texts that are crowded with repeated trigrams.

    A table of numbers or a long document uses nearly every trigram that its alphabet allows, and
    so shares them with any other. Only passages tell two such texts apart.
    """

    def __init__(self, texts: Sequence[str], n_trigrams: NDArray[np.integer]) -> None:
        lengths = np.array([len(text) for text in texts])
        crowded = np.flatnonzero((lengths >= _SHORTEST_CROWDED) & (2 * n_trigrams < lengths))
        # Row 0 stands for every text that is not crowded.
        self._row = np.zeros(len(texts), np.intp)
        self._row[crowded] = np.arange(len(crowded)) + 1
        self._samples = np.zeros((len(crowded) + 1, _DOUBLINGS, _SAMPLES), np.uint16)
        self._level = np.zeros(len(crowded) + 1, np.intp)
        for row, index in enumerate(crowded.tolist(), start=1):
            self._sample(row, texts[index])

    def sort_key(self, texts: Indices, band: int) -> NDArray[np.uint16]:
        """Often equal for texts that share passages, and different in each band."""
        rows = self._row[texts]
        key: NDArray[np.uint16] = self._samples[rows, self._level[rows], band % _SAMPLES]
        return key

    def overlap(self, left: Indices, right: Indices) -> NDArray[np.float64]:
        """Estimates each pair's Jaccard similarity. It is 1 unless both texts are crowded."""
        one, other, shares = self._row[left], self._row[right], np.ones(len(left))
        both = np.flatnonzero((one > 0) & (other > 0))
        for start in range(0, len(both), 1024):
            pairs = both[start : start + 1024]
            level = np.maximum(self._level[one[pairs]], self._level[other[pairs]])
            equal = self._samples[one[pairs], level] == self._samples[other[pairs], level]
            shares[pairs] = np.bitwise_count(equal.view(np.uint64)).sum(axis=1) / _SAMPLES
        return shares

    def _sample(self, row: int, text: str) -> None:
        hashes, width, distinct = _doubled(_trigrams(text), 3), 6, []
        for level in range(_DOUBLINGS):
            hashes, width = _doubled(hashes, width), 2 * width
            ranked = np.sort(hashes)
            distinct.append(np.count_nonzero(np.diff(ranked)) + 1)
            # Two texts have the same next hash after a mark as often as their similarity.
            following = ranked[np.searchsorted(ranked, _MARKS) % len(ranked)]
            self._samples[row, level] = following & np.uint64(0xFFFF)
        # The shortest passages that chance seldom repeats: longer ones are hardly more varied.
        self._level[row] = np.argmax(np.array(distinct) >= 0.8 * distinct[-1])


def _trigrams(text: str) -> NDArray[np.uint64]:
    points = np.frombuffer(f" {text} ".encode("utf-32-le"), "<u4").astype(np.uint64)
    # A code point has 21 bits, so three make one number.
    return mixed(points[:-2] << np.uint64(42) | points[1:-1] << np.uint64(21) | points[2:])


def _doubled(hashes: NDArray[np.uint64], width: int) -> NDArray[np.uint64]:
    return mixed(hashes[:-width] * _ODD + hashes[width:])


def mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hashes these numbers, in place."""
    for _ in range(2):
        numbers *= _ODD
        numbers ^= numbers >> np.uint64(32)
    return numbers
