"""Dagster jobs, schedules and sensors, and the ways to launch them."""
