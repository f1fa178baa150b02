"""The review loop: what waits for a person, and what they said of it."""
