"""From source rows to published dataset versions."""
