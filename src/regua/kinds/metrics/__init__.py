"""Metrics: numbers about a run, which decide no trial."""
