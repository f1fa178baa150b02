"""Runs a suite's own Python in child processes, and finds the files that it can run.

A child starts in a few hundredths of a second, so these modules import only the standard library.
"""
