"""The Dagster assets, one file a stage. They wire; the core works."""
