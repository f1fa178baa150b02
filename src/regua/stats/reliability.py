"""The chance that a case passes at least once, or every time, in k trials."""

from math import comb


def pass_at_k(passes: int, trials: int, k: int) -> float:
    return 1 - pass_all_k(trials - passes, trials, k)


def pass_all_k(passes: int, trials: int, k: int) -> float:
    if not 1 <= k <= trials:
        raise ValueError(f"k must be from 1 to the {trials} trials that were run, not {k}")
    return comb(passes, k) / comb(trials, k)
