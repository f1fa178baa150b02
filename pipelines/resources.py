"""What the assets are given: the store, and somewhere to report progress."""

import time
from collections.abc import Generator
from contextlib import closing, contextmanager

import dagster as dg

from regua.assets.wiring import Resources
from regua.common.progress import Progress
from regua.store.store import Store

_REPORT_SECONDS = 15


class ReguaResource(dg.ConfigurableResource[Resources]):
    store: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Generator[Resources]:
        with closing(Store(self.store)) as store:
            yield Resources(store, LoggedProgress())


class LoggedProgress(Progress):
    """Writes to the Dagster run's log."""

    def note(self, message: str) -> None:
        dg.get_dagster_logger().warning(message)

    def start(self, label: str, total: int) -> None:
        self._label, self._total, self._done, self._reported = label, total, 0, 0.0

    def advance(self) -> None:
        self._done += 1
        if (now := time.monotonic()) - self._reported > _REPORT_SECONDS:
            self._reported = now
            dg.get_dagster_logger().info(f"{self._label}: {self._done:,} of {self._total:,}")
