"""The kinds of place that feedback comes from."""
