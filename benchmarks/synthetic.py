"""Synthetic feedback, and a project to hold it. The same seed gives the same bytes."""

import json
import random
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

SUITE = "bench"
EQUALS = {"right": {"type": "equals", "value": "{{ expected }}"}}
_SYLLABLES = [start + vowel for start in "bcdfghjklmnprstvz" for vowel in "aeiou"]
_WORDS_A_SENTENCE = 12


def sentences(n: int, seed: int = 1) -> Iterator[str]:
    """Distinct sentences in which, as in a language, a few words are very common."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(5000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(n):
        yield " ".join(
            [*chance.choices(words, cum_weights=weights, k=_WORDS_A_SENTENCE), str(number)]
        )


def write_rows(project: Path, name: str, rows: Iterable[dict[str, Any]]) -> Path:
    path = project / "datasets" / SUITE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def write_suite(project: Path, **settings: Any) -> None:
    usual = {"start": "2026-01-01", "sources": [{"file": "*.jsonl"}], "heldout": 0}
    path = project / "datasets" / SUITE / "suite.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(usual | settings))
