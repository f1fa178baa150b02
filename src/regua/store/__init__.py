"""Immutable Parquet behind a commit log. Only this package knows a stored file's path."""
