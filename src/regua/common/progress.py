"""How long-running work tells a person what is going on."""


class Progress:
    """Says nothing. The command line and Dagster each have their own kind."""

    def note(self, message: str) -> None:
        """Something that the person should know, and that does not stop the work."""

    def start(self, label: str, total: int) -> None:
        """Work of `total` steps begins."""

    def advance(self) -> None:
        """One step is done."""

    def finish(self) -> None:
        """The work is over, whether or not every step was done."""
