"""The cases asset."""

from datetime import date
from typing import Any

import dagster as dg

from regua.assets.wiring import Resources, days, plain_failures, stage
from regua.cases.merge import count_cases
from regua.cases.sides import assign_sides
from regua.responses.paraphrases import paraphrase_finder
from regua.suite.model import Suite


def cases_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "cases",
        after="feedback",
        partitions_def=days(suite),
        description="One row per distinct case seen up to this day, with its family and side.",
    )
    def cases(
        context: dg.AssetExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> dg.MaterializeResult[Any]:
        store, progress = regua
        with plain_failures():
            new = assign_sides(store, suite, progress, paraphrase_finder(store, suite, progress))
        n_rows, n_cases = count_cases(store, suite, date.fromisoformat(context.partition_key))
        newly = {f"new_{side}": count for side, count in new.items()}
        return dg.MaterializeResult(metadata={"rows": n_rows, "cases": n_cases, **newly})

    return cases
