"""Finds cases that say the same in other words, by their embeddings."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regua.calls.cache import Asker, open_call_cache
from regua.calls.helpers import unit_vector
from regua.calls.questions import NoReplyError, Question
from regua.common.errors import ReguaError
from regua.common.progress import Progress
from regua.ingest.cases.splits import FindAlike
from regua.store.store import Store
from regua.suite.model import Suite

_TEXTS_A_BATCH = 4096
_PRODUCTS_A_STEP = 20_000_000


def paraphrase_finder(store: Store, suite: Suite, progress: Progress) -> FindAlike | None:
    if (embedder := suite.family.embedding) is None:
        return None

    def embed(cases: Sequence[tuple[str, str]], asker: Asker) -> list[np.ndarray | NoReplyError]:
        vectors: list[np.ndarray | NoReplyError] = []
        for case_id, text in cases:
            try:
                vectors.append(unit_vector(asker("families", case_id)(Question(embedder, text))))
            except NoReplyError as error:
                vectors.append(error)
        return vectors

    def find(cases: Sequence[tuple[str, str]], known: int) -> list[tuple[int, int]]:
        usable = [number for number, (_, text) in enumerate(cases) if text]
        if not usable or usable[-1] < known:
            return []
        vectors = []
        # The texts are of both splits, so their vectors are kept with the held-out one.
        with open_call_cache(store, suite, progress, split="heldout") as cache:
            for start in range(0, len(usable), _TEXTS_A_BATCH):
                batch = [cases[number] for number in usable[start : start + _TEXTS_A_BATCH]]
                vectors += cache.settle(partial(embed, batch))
        if failed := sum(isinstance(vector, NoReplyError) for vector in vectors):
            # The server's own words might quote a held-out case.
            raise ReguaError(
                f"{failed:,} cases of {suite.name} could not be embedded, so no split was fixed. "
                "Check family.embedding and the budget, and run again: the others are kept."
            )
        matrix, pairs = np.array(vectors), []
        step = max(_PRODUCTS_A_STEP // len(usable), 1)
        for start in range(int(np.searchsorted(usable, known)), len(usable), step):
            alike = (
                matrix[start : start + step] @ matrix[: start + step].T >= suite.family.similarity
            )
            pairs += [
                (usable[b], usable[start + a]) for a, b in np.argwhere(alike) if b < start + a
            ]
        return pairs

    return find
