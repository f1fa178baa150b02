"""Work with judges beyond grading: calibrating checks, pairwise preference, drafting cases."""
