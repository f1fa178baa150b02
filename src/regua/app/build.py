"""Builds a day's dataset version from the feedback that has been pulled."""

from datetime import date
from functools import partial

from regua.common.guard import Guard
from regua.common.progress import Progress
from regua.ingest.cases.merge import count_cases
from regua.ingest.cases.paraphrases import paraphrase_finder
from regua.ingest.cases.splits import assign_splits
from regua.ingest.validation.dataset import dataset_checks, validate_dataset
from regua.ingest.versions.build import Dataset
from regua.ingest.versions.publish import publish_dataset
from regua.store.store import Store
from regua.suite.model import Suite

__all__ = ["build_version", "dataset_checks", "split_cases"]


def split_cases(store: Store, suite: Suite, day: date, progress: Progress) -> dict[str, int]:
    """Gives each new case its family and its split. Returns counts of rows and cases."""
    new = assign_splits(store, suite, progress, paraphrase_finder(store, suite, progress))
    n_rows, n_cases = count_cases(store, suite, day)
    return {"rows": n_rows, "cases": n_cases} | {f"new_{split}": n for split, n in new.items()}


def build_version(
    store: Store, suite: Suite, day: date, guard: Guard, progress: Progress, *, embed: bool = True
) -> Dataset:
    """Validates and publishes the day's version. `embed=False` keeps it from calling a model."""
    find_alike = paraphrase_finder(store, suite, progress) if embed else None
    validate = partial(validate_dataset, store, suite, guard)
    dataset = publish_dataset(store, suite, day, validate, progress, find_alike)
    for warning in guard.warnings:
        progress.note(warning)
    return dataset
