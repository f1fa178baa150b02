"""The many ways in which people record a thumbs-up."""

import re
import unicodedata
from typing import Any, Self

from pydantic import model_validator

from regua.files.rows import BadValueError
from regua.settings import Settings
from regua.values import as_text

BEST_FIRST = ("up", "neutral", "down", "escalated")
_SPELLINGS = {
    "up": "👍 up thumbs_up thumb_up thumbsup upvote yes sim true verdadeiro 1 +1 good positive "
    "like positivo",
    "down": "👎 down thumbs_down thumb_down thumbsdown downvote no não nao false falso -1 bad "
    "negative dislike negativo",
    "escalated": "escalated escalation escalate escalado",
    "neutral": "neutral neutro",
}
_RATINGS = {word: rating for rating, words in _SPELLINGS.items() for word in words.split()}
_SKIN_AND_STYLE = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]")


class Scale(Settings):
    """Ratings from `min` to `max`: `down` or less is bad, `up` or more is good."""

    min: float
    max: float
    down: float | None = None
    up: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        down = self.min if self.down is None else self.down
        up = self.max if self.up is None else self.up
        if not self.min <= down < up <= self.max:
            raise ValueError("a scale needs min <= down < up <= max")
        return self

    def rating(self, number: float) -> str:
        if not self.min <= number <= self.max:
            raise BadValueError(f"rating {number:g} is outside the scale")
        middle = (self.min + self.max) / 2
        if number >= self.up if self.up is not None else number > middle:
            return "down" if self.down is not None and number <= self.down else "up"
        is_down = number <= self.down if self.down is not None else number < middle
        return "down" if is_down else "neutral"


def read_rating(value: Any, scale: Scale | None) -> str:
    text = unicodedata.normalize("NFC", as_text(value)).strip().casefold().replace("−", "-")
    if re.fullmatch(r"[+-]?\d{1,6}([.,]\d{1,17})?", text):
        number = float(text.replace(",", "."))
        if scale:
            return scale.rating(number)
        if abs(number) == 1:
            return "up" if number > 0 else "down"
        # 0 is a thumbs-down in some systems and "not rated" in others.
        raise BadValueError(f"rating {number:g} needs a scale, such as scale: {{min: 1, max: 5}}")
    word = re.sub(r"(?<=\w)[\s-]+", "_", _SKIN_AND_STYLE.sub("", text))
    if word not in _RATINGS:
        raise BadValueError("rating is not one that we know, such as up, down or escalated")
    return _RATINGS[word]
