"""A scheduled tick builds the day's dataset; a sensor then evaluates every candidate on it."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from regua.app.alerts import report_failure
from regua.assets.responses import BEGAN_TAG, VERSION_TAG
from regua.assets.wiring import Resources, asset_key, eval_partition
from regua.common import clock
from regua.suite.model import Suite
from regua.suite.project import identifier

_SCHEDULED_TAG = "regua/scheduled"


def dataset_schedule(suite: Suite, cron: str, job: Any) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=f"{identifier(suite.name)}_schedule",
        cron_schedule=cron,
        job=job,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        moment = clock.from_epoch(context.scheduled_execution_time.timestamp())
        if moment.date() < suite.start:
            return dg.SkipReason(f"{suite.name} starts on {suite.start}.")
        tags = {_SCHEDULED_TAG: suite.name, BEGAN_TAG: moment.isoformat()}
        return dg.RunRequest(partition_key=moment.date().isoformat(), tags=tags)

    return tick


def eval_sensor(suite: Suite, job: Any) -> dg.SensorDefinition:
    """Dagster's own run-status sensor would miss a run that ended before its first tick."""

    @dg.sensor(
        name=f"{identifier(suite.name)}_evaluate",
        job=job,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Evaluates every candidate on the version that a scheduled tick published.",
    )
    def evaluate(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        wanted = dg.RunsFilter(
            tags={_SCHEDULED_TAG: suite.name}, statuses=[dg.DagsterRunStatus.SUCCESS]
        )
        # Only the newest: after a pause, older ticks would pay again for what it will show.
        for record in context.instance.get_run_records(wanted, limit=1):
            run = record.dagster_run
            if run.run_id == context.cursor:
                continue
            for day, version in _published(context.instance, suite, run.run_id):
                for candidate in suite.baseline_first(suite.candidates):
                    yield dg.RunRequest(
                        run_key=f"{run.run_id}:{candidate}",
                        partition_key=eval_partition(day, candidate),
                        tags={VERSION_TAG: version, BEGAN_TAG: run.tags[BEGAN_TAG]},
                    )
            context.update_cursor(run.run_id)

    return evaluate


def failure_sensor(suite: Suite, jobs: list[Any]) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        name=f"{identifier(suite.name)}_failures",
        monitored_jobs=jobs,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Tells the suite's webhook of the day's first failed run.",
    )
    def failures(context: dg.RunFailureSensorContext, regua: dg.ResourceParam[Resources]) -> None:
        run = context.dagster_run
        problem = f"The job {run.job_name} failed. See Dagster's run {run.run_id}."
        report_failure(regua.store, suite, problem, regua.progress)

    return failures


def _published(
    instance: dg.DagsterInstance, suite: Suite, run_id: str
) -> Iterator[tuple[str, str]]:
    events = instance.get_records_for_run(run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
    for event in events.records:
        made = event.asset_materialization
        if made and made.asset_key == asset_key(suite.name, "dataset"):
            yield str(made.partition), str(made.metadata["dataset_version"].value)
