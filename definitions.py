"""What Dagster loads: the assets, jobs and schedules of every suite in datasets/."""

from pathlib import Path

import regua

defs = regua.Project(Path(__file__).parent).definitions()
