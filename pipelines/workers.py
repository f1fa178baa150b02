"""Dagster's Celery executor, made to hand a lost worker's step to another."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg
import redis
from celery import signals, states
from celery.exceptions import WorkerLostError
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, RetryMode, _submit_task
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from regua.calls.llm import load_litellm
from regua.calls.state import redis_url
from regua.suite.project import ProjectFolder
from regua.suite.scaffold import workspace_of

# dagster-celery declares its task again for each step.
warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")

LOST_AFTER_SECONDS = 30
MAX_LOSSES = 3
_SETTINGS = {
    "task_track_started": True,
    # A step that waited in a lost worker's hands would wait there for the visibility timeout.
    "worker_disable_prefetch": True,
    "broker_transport_options": {"visibility_timeout": 60},
    # Each step has a new process, which reads the project as it is now.
    "worker_max_tasks_per_child": 1,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "broker_connection_retry_on_startup": True,
}


class _Executor(CeleryExecutor):  # type: ignore[misc]
    def __init__(self) -> None:
        url = redis_url()  # Not from the run's config, which Dagster stores: it may hold a login.
        super().__init__(RetryMode.ENABLED, url, url, config_source=_SETTINGS)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        def submit(app: Any, context: Any, step: Any, *others: Any) -> _Watched:
            tell = partial(context.log.warning, f"The worker of {step.key} was lost.")
            return _Watched(partial(_submit_task, app, context, step, *others), tell)

        yield from core_celery_execution_loop(plan_context, execution_plan, submit)


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def celery_executor(_: dg.InitExecutorContext) -> dg.Executor:
    return _Executor()


class _Watched:
    """A step's Celery result. Every step of ours may safely be done again."""

    def __init__(self, submit: Callable[[], Any], on_loss: Callable[[], None]) -> None:
        self._submit, self._on_loss, self._losses = submit, on_loss, 0
        self._result, self._seen = submit(), time.monotonic()

    def ready(self) -> bool:
        if self._is_lost():
            self._on_loss()
            self._losses += 1
            if self._losses >= MAX_LOSSES:  # It may be the step that kills its workers.
                return True
            self._result, self._seen = self._submit(), time.monotonic()
        return bool(self._result.ready() and not isinstance(self._result.result, WorkerLostError))

    def get(self) -> Any:
        if self._losses >= MAX_LOSSES:
            raise WorkerLostError(f"{MAX_LOSSES} workers were lost on this step.")
        return self._result.get()

    def revoke(self) -> None:
        self._result.revoke()

    def _is_lost(self) -> bool:
        result = self._result
        if result.state != states.STARTED or result.backend.client.getdel(_pulse(result.id)):
            self._seen = time.monotonic()
        is_silent = time.monotonic() - self._seen > LOST_AFTER_SECONDS
        return is_silent or isinstance(result.result, WorkerLostError)


def work(project: ProjectFolder, steps_at_once: int) -> None:
    """Takes steps from Redis until it is told to stop."""
    import great_expectations  # noqa: F401  # Imported once here, and not in each step's process.

    load_litellm()
    workspace_of(project.root)  # A step names the file that the server loaded.
    os.chdir(project.root)
    app = make_app(_Executor().app_args())
    create_task(app)
    signals.task_prerun.connect(_start_pulse)
    name = f"regua-{os.getpid()}@%h"
    options = [f"--concurrency={steps_at_once}", f"--hostname={name}", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", "--without-gossip", "--without-mingle", *options])


def _start_pulse(task_id: str, **_: Any) -> None:
    """It ends with the step's process."""

    def beat() -> None:
        server = redis.Redis.from_url(str(redis_url()), socket_timeout=10)
        while True:
            with suppress(redis.RedisError):
                server.set(_pulse(task_id), 1, ex=LOST_AFTER_SECONDS)
            time.sleep(LOST_AFTER_SECONDS / 10)

    threading.Thread(target=beat, daemon=True).start()


def _pulse(task_id: str) -> str:
    return f"regua:pulse:{task_id}"
