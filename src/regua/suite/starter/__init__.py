"""A first suite, from a file of one's own."""
