"""What the terminal calls a split and a slice."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regua.evaluation.results.tallies import Slice
    from regua.suite.model import Suite


def split_name(split: str) -> str:
    return "held-out" if split == "heldout" else split


def slice_names(suite: "Suite", slices: "Collection[Slice]") -> "dict[Slice, str]":
    """Without the rows that would repeat another: a lone origin, and the mode of one check."""
    modes = [check.failure_mode for check in suite.checks.values()]
    origins = [key for key in slices if key[0] == "origin"]
    names = {key: f"{key[0].replace('_', ' ')} {key[1]}" for key in slices}
    if len(origins) == 1:
        del names[origins[0]]
    for name, check in suite.checks.items():
        own, mode = ("check", name), ("failure_mode", check.failure_mode or "")
        # Where a check does not apply, the cases that are marked with its mode count in its place.
        if own in names and mode in names and modes.count(mode[1]) == 1 and not check.when:
            names[own] += f" ({mode[1]})"
            del names[mode]
    return names
