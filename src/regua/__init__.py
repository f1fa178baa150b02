"""Regua: versioned eval sets from production feedback, and scores you can trust."""
