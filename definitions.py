"""What Dagster loads: the assets, jobs and schedules of every suite in datasets/."""

from pathlib import Path

from regua.pipelines.definitions import definitions

defs = definitions(Path(__file__).parent)
