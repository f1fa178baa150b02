"""Takes text out of the store again: on a person's request, or when it has grown old."""
