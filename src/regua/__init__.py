"""Regua: versioned eval sets from production feedback, and scores you can trust.

The names below are the whole Python API. Every module inside the package is internal, and may
change in any release.
"""

from regua.api.evaluate import evaluate
from regua.api.project import Project
from regua.api.results import GateReport, Report, RunReport, Summary, TryReport
from regua.common.errors import ReguaError, ToolError

__all__ = [
    "GateReport",
    "Project",
    "ReguaError",
    "Report",
    "RunReport",
    "Summary",
    "ToolError",
    "TryReport",
    "evaluate",
]
