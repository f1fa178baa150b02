"""The responses asset, and how a Dagster run says what it was launched for."""

from datetime import datetime
from typing import Any

import dagster as dg
from pydantic import Field

from regua import clock
from regua.assets.wiring import (
    day_and_candidate,
    days_by_candidate,
    launch_id,
    plain_failures,
    stage,
)
from regua.progress import Progress
from regua.responses.collect import collect_responses
from regua.responses.runs import Launch
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import identifier
from regua.versions.published import resolve_version

# Set by a launcher of several runs, so that they all count as one launch on one version.
BEGAN_TAG = "regua/began"
VERSION_TAG = "regua/dataset_version"
BACKFILL_TAG = "regua/backfill"


class Asking(dg.Config):
    heldout: bool = Field(False, description="Run the held-out side. The look is logged.")
    reason: str | None = Field(None, description="Why, for the held-out log.")
    fresh: bool = Field(False, description="Ask again, even what has been answered.")
    dataset_version: str | None = Field(
        None, description="Run on this version, not the day's. Only history will show the run."
    )


def responses_asset(suite: Suite) -> dg.AssetsDefinition:
    @stage(
        suite,
        "responses",
        after="dataset",
        partitions_def=days_by_candidate(suite),
        pool=f"{identifier(suite.name)}_calls",
        description="One row per trial: what the candidate answered, or why it did not.",
    )
    def responses(
        context: dg.AssetExecutionContext,
        config: Asking,
        store: dg.ResourceParam[Store],
        progress: dg.ResourceParam[Progress],
    ) -> dg.MaterializeResult[Any]:
        with plain_failures():
            launch = _launch(context, config, store, suite)
            collected = collect_responses(
                store, suite, *day_and_candidate(context), launch, progress
            )
        run = collected.run
        return dg.MaterializeResult(
            metadata={
                "run_id": run.run_id,
                "dataset_version": run.dataset_version,
                "split": run.split,
                "trials": collected.n_trials,
                "asked": collected.n_asked,
                "stopped": collected.stopped,
            }
        )

    return responses


def _launch(
    context: dg.AssetExecutionContext, config: Asking, store: Store, suite: Suite
) -> Launch:
    tags, instance = context.run.tags, context.instance
    backfill = (name := tags.get("dagster/backfill")) and instance.get_backfill(name)
    if BEGAN_TAG in tags:
        began = datetime.fromisoformat(tags[BEGAN_TAG])
    else:
        began = clock.from_epoch(backfill.backfill_timestamp) if backfill else clock.now()
    chosen = config.dataset_version and resolve_version(store, suite.name, config.dataset_version)
    return Launch(
        id=launch_id(context),
        began=began,
        split="heldout" if config.heldout else "dev",
        dataset_version=chosen or tags.get(VERSION_TAG),
        off_schedule=bool(chosen),
        fresh=config.fresh,
        backfill=bool(backfill) or BACKFILL_TAG in tags,
        reason=config.reason,
    )
