"""From a dataset version to a finished run: responses, scores and results."""
