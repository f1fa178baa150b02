"""Materializes a suite's assets in this process, for `regua run` and `regua backfill`."""

import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from datetime import date
from typing import Any

import dagster as dg
from dagster._core.errors import DagsterAssetCheckFailedError, DagsterExecutionInterruptedError

from regua.assets.responses import BACKFILL_TAG, BEGAN_TAG, VERSION_TAG, AskingConfig
from regua.assets.wiring import BATCH_TAG, Resources, asset_key, eval_partition
from regua.decide.daily import refresh_comparisons
from regua.errors import ReguaError
from regua.pipelines.jobs import EVAL_STAGES, selection, suite_assets
from regua.progress import Progress
from regua.responses.runs import Launch
from regua.store.catalog import refresh_catalogs
from regua.store.store import Store
from regua.store.tables.runs import RESULTS
from regua.suite.model import Suite

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_REFRESH_SECONDS = 10
_ASSESSED: dict[str, Any] = {"gate": None, "gate_reason": None, "health": {}, "paraphrases": None}


class Launcher:
    def __init__(self, store: Store, suite: Suite, progress: Progress) -> None:
        self._store, self._suite, self._assets = store, suite, suite_assets(suite)
        self._resources = {"regua": Resources(store, progress)}
        # The store is the record. A run left in a lasting instance by a kill would hold its pool.
        self._instance = dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})
        self._refreshed = time.monotonic()
        self._uncompared: date | None = None

    def close(self) -> None:
        self._instance.dispose()
        self._compare()
        self._show_to_analysts()

    def pull(self, first: date, last: date) -> dict[str, Any]:
        tags = {
            "dagster/asset_partition_range_start": first.isoformat(),
            "dagster/asset_partition_range_end": last.isoformat(),
        }
        return self._materialize(["feedback"], tags=tags)

    def build(self, day: date) -> dict[str, Any]:
        return self._materialize(["cases", "dataset"], partition_key=day.isoformat())

    def evaluate(self, day: date, candidate: str, launch: Launch) -> dict[str, Any]:
        """Returns the run's row of `results`, resolved or not, with its gate and health."""
        if launch.split == "dev" and not launch.off_schedule and day != self._uncompared:
            self._compare()
            self._uncompared = day
        asking = AskingConfig(
            heldout=launch.split != "dev",
            reason=launch.reason,
            fresh=launch.fresh,
            dataset_version=launch.dataset_version if launch.off_schedule else None,
        )
        tags = {BEGAN_TAG: launch.began.isoformat()}
        tags |= {VERSION_TAG: launch.dataset_version} if launch.dataset_version else {}
        tags |= {BACKFILL_TAG: "true"} if launch.backfill else {}
        op = asset_key(self._suite.name, "responses").to_python_identifier()
        metadata = self._materialize(
            EVAL_STAGES,
            {op: {"config": asking.model_dump(exclude_none=True)}},
            partition_key=eval_partition(day, candidate),
            tags=tags,
        )
        result = next(self._store.select(RESULTS, run_id=metadata["run_id"]).rows())
        return result | {name: metadata.get(name, absent) for name, absent in _ASSESSED.items()}

    def _compare(self) -> None:
        if self._uncompared:
            refresh_comparisons(self._store, self._suite, self._uncompared)

    def _show_to_analysts(self) -> None:
        if not self._store.is_empty:
            self._store.tidy(self._suite.name)
            refresh_catalogs(self._store)
        self._refreshed = time.monotonic()

    def _materialize(
        self,
        stages: Sequence[str],
        ops: dict[str, Any] | None = None,
        tags: dict[str, str] | None = None,
        **arguments: Any,
    ) -> dict[str, Any]:
        """Returns the last stage's metadata."""
        try:
            # What users' code prints must not end up among the results.
            with redirect_stdout(sys.stderr):
                dg.materialize(
                    self._assets,
                    selection=selection(self._suite, *stages),
                    resources=self._resources,
                    instance=self._instance,
                    run_config=_QUIET | {"ops": ops or {}},
                    tags={BATCH_TAG: "true", **(tags or {})},
                    **arguments,
                )
        except DagsterAssetCheckFailedError:
            pass  # Only results fails a check without raising, and its row says why.
        except dg.Failure as failure:
            raise failure.__cause__ or ReguaError(failure.description) from None
        except DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        if time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            self._show_to_analysts()
        event = self._instance.get_latest_materialization_event(
            asset_key(self._suite.name, stages[-1])
        )
        assert event and event.asset_materialization
        return {name: item.value for name, item in event.asset_materialization.metadata.items()}
