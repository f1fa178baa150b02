"""Stage 6: turn a run's scores into rates with intervals."""
