"""Stage 1: pull rows from a suite's sources into the store."""
