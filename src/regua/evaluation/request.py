"""A request to run a suite, as it goes from a command or a schedule to the assets."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from regua.common import clock


@dataclass(frozen=True)
class RunRequest:
    """What a person, a schedule or a backfill asked for. It gives a run a day and candidate."""

    first: date
    last: date
    candidates: Sequence[str] = ()
    """By default, all of them."""
    models: Sequence[str] = ()
    """LiteLLM models to add as candidates."""
    backfill: bool = False
    heldout: bool = False
    reason: str | None = None
    fresh: bool = False
    dataset_version: str | None = None
    """A version to run in place of the day's, as the user named it."""
    version_id: str | None = None
    """The version to run, once that is settled. Every candidate of a day then gets the same."""
    began: datetime = field(default_factory=lambda: clock.now())
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def split(self) -> str:
        return "heldout" if self.heldout else "dev"

    @property
    def off_schedule(self) -> bool:
        """Whether its runs stay out of every view but those of `history`."""
        return self.dataset_version is not None

    def on(self, version_id: str) -> "RunRequest":
        return replace(self, version_id=version_id)
