"""Regua: versioned eval sets from production feedback, and scores you can trust.

The names below are the whole Python API. Every module inside the package is internal, and may
change in any release.
"""

from regua.api import Project
from regua.common.errors import ReguaError, ToolError

__all__ = ["Project", "ReguaError", "ToolError"]
