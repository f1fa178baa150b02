"""Stage 5: apply a suite's checks to a run's responses."""
