"""A run's metrics: each trial's readings, and the numbers that those make."""
