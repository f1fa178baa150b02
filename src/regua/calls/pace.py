"""Finds the rate that a provider allows, from its 429s."""

from dataclasses import dataclass

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 15.0
_FIRST_GAP = 0.02
_SPEED_UP = 0.93


@dataclass
class Pace:
    """How far apart the calls to one provider must be.

    A rate limit doubles the gap between calls, and each answer shortens it. While the limit lasts,
    single calls probe it at intervals that double, so a limit by the minute costs few requests.
    """

    gap: float = 0.0
    pause: float = 0.0
    """The wait before the next probe. Zero unless the last call was rate limited."""
    limited_at: float = 0.0
    last_call: float = 0.0

    @property
    def next_call(self) -> float:
        return max(self.last_call, self.limited_at) + (self.pause or self.gap)

    def learn(self, sent_at: float, now: float, was_limited: bool) -> None:
        if sent_at < self.limited_at:  # It was in flight when we slowed down, so it is old news.
            return
        if not was_limited:
            self.gap = self.gap * _SPEED_UP if self.gap > _FIRST_GAP / 10 else 0.0
            self.pause = 0.0
            return
        if not self.pause:
            self.gap = min(max(2 * self.gap, _FIRST_GAP), LONGEST_PAUSE)
        self.pause = min(max(2 * self.pause, self.gap, FIRST_PAUSE), LONGEST_PAUSE)
        self.limited_at = now
