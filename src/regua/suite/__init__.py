"""Read and validate suite.yaml, and find a project's suites."""
