"""Intervals and tests. Nothing here imports the rest of Regua."""
