"""Tries: a candidate on a few dev cases, which leaves no run and no result."""
