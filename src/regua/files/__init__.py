"""The one reader for files that people give us."""
