"""What the web app and the report read. None of it opens a held-out case."""
