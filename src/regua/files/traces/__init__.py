"""Turns what tracing tools export into one conversation a trace."""
