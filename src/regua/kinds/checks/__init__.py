"""The kinds of check that grade an answer."""
