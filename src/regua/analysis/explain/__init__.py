"""Why a run fails: the groups that account for its failures, and labels that may be wrong."""
