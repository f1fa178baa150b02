"""What each candidate was."""

from regua.store.schema import SUITE, Column, Table
from regua.store.tables.runs import RUNS

CANDIDATES = Table(
    "candidates",
    (
        SUITE,
        *RUNS.pick("candidate", "candidate_fingerprint"),
        Column("kind", "VARCHAR", "model, python, http, recorded or echo."),
        Column("model", "VARCHAR", "The LiteLLM model. NULL for the other kinds."),
        Column("prompt", "VARCHAR", "Its template, or the text files that its version names."),
        Column("settings", "JSON", "Its other settings and its files' hashes, with no secret."),
        Column("git_commit", "VARCHAR", "What was checked out then. Edits may be uncommitted."),
        Column("first_seen_at", "TIMESTAMP", "When it was first tried or run, UTC."),
    ),
    keys={"candidate": str, "candidate_fingerprint": str},
)
