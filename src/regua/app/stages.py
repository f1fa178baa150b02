"""The stages of a run, and the way to take them that needs no orchestrator."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Protocol

from regua.app.build import build_version
from regua.app.evaluate import evaluate
from regua.app.monitor import monitor_day
from regua.app.pull import pull_feedback
from regua.common.guard import Guard
from regua.common.progress import Progress
from regua.evaluation.request import RunRequest
from regua.store.store import Store
from regua.suite.model import Suite


class Stages(Protocol):
    """Takes one suite through the pipeline. A method returns a summary of what it did.

    `regua run` gives one that materializes the Dagster assets, which call the same functions as
    `DirectStages` does.
    """

    def pull(self, first: date, last: date) -> dict[str, Any]: ...

    def build(self, day: date) -> dict[str, Any]: ...

    def evaluate(self, day: date, candidate: str, request: RunRequest) -> dict[str, Any]: ...

    def monitor(self, day: date, request: RunRequest) -> None: ...

    def close(self) -> None: ...


@dataclass
class DirectStages:
    """Calls each stage in this process, without Dagster."""

    store: Store
    suite: Suite
    progress: Progress
    embed: bool = True

    def pull(self, first: date, last: date) -> dict[str, Any]:
        return pull_feedback(self.store, self.suite, first, last, Guard(), self.progress).summary()

    def build(self, day: date) -> dict[str, Any]:
        built = build_version(self.store, self.suite, day, Guard(), self.progress, embed=self.embed)
        return built.summary()

    def evaluate(self, day: date, candidate: str, request: RunRequest) -> dict[str, Any]:
        return evaluate(self.store, self.suite, day, candidate, request, self.progress)

    def monitor(self, day: date, request: RunRequest) -> None:
        monitor_day(self.store, self.suite, day, Guard(), self.progress, backfill=request.backfill)

    def close(self) -> None:
        pass
