"""The web app, and the same pages as one file."""
