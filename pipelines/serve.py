"""Starts Dagster's web server and daemon for a project."""

import fcntl
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import dagster as dg

from regua.common.errors import InputError
from regua.suite.project import ProjectFolder
from regua.suite.scaffold import DAGSTER_FOLDER, workspace_of

_INSTANCE = """\
telemetry: {enabled: false}
nux: {enabled: false}
concurrency:
  runs: {max_concurrent_runs: 4}
  # One run at a time pulls a suite's sources, and one calls its candidates.
  pools: {granularity: run, default_limit: 1}
"""
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("STARTING", "STARTED", "CANCELING")]


def serve(project: ProjectFolder, host: str, port: int) -> NoReturn:
    """This process becomes Dagster's, so a signal sent to it stops everything."""
    project.suite_names()
    home = Path(os.environ.get("DAGSTER_HOME") or project.root / DAGSTER_FOLDER).resolve()
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(_INSTANCE)
    if home == project.root / DAGSTER_FOLDER:
        _take_over(home)
    os.chdir(project.root)
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace_of(project.root))]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"DAGSTER_HOME": str(home), "PATH": path}
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [*command, "--host", host, "--port", str(port)], environment)


def _take_over(home: Path) -> None:
    """Runs that a killed server left unfinished would hold their pools for ever."""
    lock = os.open(home / "serve.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError("regua serve is already running for this project.") from None
    os.set_inheritable(lock, True)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
            instance.report_run_failed(
                run, "The server stopped. Its answers are kept: run it again."
            )
