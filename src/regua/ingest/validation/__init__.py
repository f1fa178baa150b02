"""Checks feedback and dataset versions before they are committed."""
