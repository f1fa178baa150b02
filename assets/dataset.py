"""The dataset asset and its checks."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

import dagster as dg
import pyarrow as pa
import pyarrow.compute as pc

from regua.assets.expectations import check_own, has_own, own_checks
from regua.assets.guard import Guard, broken
from regua.assets.wiring import Resources, days, show_to_analysts, stage
from regua.responses.paraphrases import paraphrase_finder
from regua.suite.model import Suite
from regua.versions.build import Dataset
from regua.versions.publish import publish_dataset

_CHECKS = {
    "not_empty": "The version has a dev or held-out case.",
    "ids_unique": "Each case is there once.",
    "cases_complete": "Each case has an input, a family, a side and all that the suite requires.",
    "no_family_on_both_sides": "No held-out case has a relative in dev.",
}
_WARNS = {"no_family_dominates": "No family holds over a fifth of a set of 100 cases or more."}


def dataset_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "dataset",
        after="cases",
        checks=_CHECKS | own_checks(suite, "dataset", warn=False),
        warns=_WARNS | own_checks(suite, "dataset", warn=True),
        partitions_def=days(suite),
        description="One row per case in this day's dataset version.",
    )
    def dataset(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> Iterator[Any]:
        store, progress = regua
        day, guard = date.fromisoformat(context.partition_key), Guard(progress)
        validate = partial(_validate, guard, suite)
        alike = paraphrase_finder(store, suite, progress)
        built = yield from guard.run(
            lambda: publish_dataset(store, suite, day, validate, progress, alike)
        )
        show_to_analysts(context, store, suite)
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(built.version),
            metadata=built.summary(),
            check_results=guard.results,
        )

    return dataset


def _validate(guard: Guard, suite: Suite, dataset: Dataset) -> None:
    needed = ["input", "family_id", "split", *suite.required]
    cases = dataset.cases.select(["case_id", *dict.fromkeys(needed)])
    guard.require(
        "not_empty",
        cases.filter(pc.field("split") != "withheld").select(["case_id"]),
        ("ExpectTableRowCountToBeBetween", {"min_value": 1}),
        otherwise=dataset.emptiness(suite.name),
    )
    guard.require(
        "ids_unique",
        cases.select(["case_id"]),
        ("ExpectColumnValuesToBeUnique", {"column": "case_id"}),
        otherwise=broken("A case is in the dataset twice"),
    )
    guard.require(
        "cases_complete",
        # Great Expectations hashes every cell, and a length is NULL just where its text is.
        pa.table({name: pc.binary_length(cases[name]) for name in needed}),
        *(("ExpectColumnValuesToNotBeNull", {"column": name}) for name in needed),
        otherwise=broken("A case lacks something that it must have"),
    )
    guard.require(
        "no_family_on_both_sides",
        cases.group_by(["family_id", "split"]).aggregate([]),
        ("ExpectColumnValuesToBeUnique", {"column": "family_id"}),
        otherwise=broken("A family is on both sides"),
    )
    guard.report("no_family_dominates", dataset.dominance(suite.name))
    if has_own(suite, "dataset"):
        check_own(guard, suite, "dataset", dataset.cases)
