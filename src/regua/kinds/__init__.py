"""The kinds that suite.yaml chooses among: sources, candidates, checks and environments."""
