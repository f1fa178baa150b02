"""Turns a promptfoo project into a suite. Nothing here grades: it only writes settings."""
