"""The responses asset, and how a Dagster run says what it was launched for."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import dagster as dg
from pydantic import Field

from regua import clock
from regua.assets.wiring import (
    BATCH_TAG,
    KINDS,
    Resources,
    asset_key,
    day_and_candidate,
    days_by_candidate,
    launch_id,
    plain_failures,
)
from regua.responses.board import redis_url
from regua.responses.collect import ask_shard, begin_run, complete_run, shards_of
from regua.responses.runs import Launch, Run, begun_run
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import identifier
from regua.versions.published import resolve_version

# Set by a launcher of several runs, so that they all count as one launch on one version.
BEGAN_TAG = "regua/began"
VERSION_TAG = "regua/dataset_version"
BACKFILL_TAG = "regua/backfill"
_SHOWN = ("run_id", "dataset_version", "split")


class AskingConfig(dg.Config):
    heldout: bool = Field(False, description="Run the held-out side. The look is logged.")
    reason: str | None = Field(None, description="Why, for the held-out log.")
    fresh: bool = Field(False, description="Ask again, even what has been answered.")
    dataset_version: str | None = Field(
        None, description="Run on this version, not the day's. Only history will show the run."
    )


def responses_asset(suite: Suite) -> dg.AssetsDefinition:
    """Its steps pass nothing on: each finds the run in the store."""
    name, key = identifier(suite.name), asset_key(suite.name, "responses")
    pool, after = f"{name}_calls", {"after": dg.In(dg.Nothing)}

    def run_of(context: dg.OpExecutionContext, store: Store) -> Run:
        return begun_run(store, suite.name, *day_and_candidate(context), launch_id(context))

    @dg.op(name=f"{name}_begin", ins=after, out=dg.DynamicOut(dg.Nothing), pool=pool)
    def begin(
        context: dg.OpExecutionContext, config: AskingConfig, regua: dg.ResourceParam[Resources]
    ) -> Iterator[dg.DynamicOutput[None]]:
        store, progress = regua
        with plain_failures():
            launch = _launch(context, config, store, suite)
            run = begin_run(store, suite, *day_and_candidate(context), launch, progress)
            has_workers = redis_url() and BATCH_TAG not in context.run.tags
            shards = shards_of(store, suite, run) if has_workers else []
        for shard in shards:
            yield dg.DynamicOutput(None, shard)

    @dg.op(name=f"{name}_ask", ins=after, out=dg.Out(dg.Nothing))
    def ask(context: dg.OpExecutionContext, regua: dg.ResourceParam[Resources]) -> None:
        store, progress = regua
        with plain_failures():
            shard = str(context.get_mapping_key())
            ask_shard(store, suite, run_of(context, store), shard, progress)

    @dg.op(name=f"{name}_complete", ins=after, out=dg.Out(dg.Nothing), pool=pool)
    def complete(
        context: dg.OpExecutionContext, regua: dg.ResourceParam[Resources]
    ) -> dg.Output[None]:
        store, progress = regua
        with plain_failures():
            collected = complete_run(store, suite, run := run_of(context, store), progress)
        metadata = {column: getattr(run, column) for column in _SHOWN}
        counts = {"trials": collected.n_trials, "asked": collected.n_asked}
        return dg.Output(None, metadata=metadata | counts | {"stopped": collected.stopped})

    @dg.graph_asset(
        key=key,
        group_name=name,
        kinds=KINDS,
        ins={"dataset": dg.AssetIn(asset_key(suite.name, "dataset"), dagster_type=dg.Nothing)},
        config=dg.ConfigMapping(
            lambda config: {begin.name: {"config": config}},
            AskingConfig.to_config_schema().as_field(),
        ),
        partitions_def=days_by_candidate(suite),
        backfill_policy=dg.BackfillPolicy.multi_run(),
        description="One row per trial: what the candidate answered, or why it did not.",
    )
    def responses(dataset: Any) -> Any:
        return complete(begin(dataset).map(ask).collect())

    return responses


def _launch(
    context: dg.OpExecutionContext, config: AskingConfig, store: Store, suite: Suite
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
