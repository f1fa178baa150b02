"""Grades a sample of one day of production, row by row."""
