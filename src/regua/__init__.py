"""Regua: versioned eval sets from production feedback, and scores you can trust."""

from regua.errors import ToolError

__all__ = ["ToolError"]
