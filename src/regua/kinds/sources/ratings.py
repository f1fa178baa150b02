"""The many ways in which people record a thumbs-up."""

import re
import unicodedata
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import model_validator

from regua.common.orders import RATINGS
from regua.common.settings import OneOrMore, Settings
from regua.common.values import as_text
from regua.files.rows import BadValueError

_BEST_FIRST = RATINGS.names[::-1]
_SPELLINGS = {
    "up": "👍 up thumbs_up thumb_up thumbsup upvote yes sim true verdadeiro 1 +1 good positive "
    "like liked positivo helpful useful útil util satisfied ✅ ✔ ✓ 🙂 😊",
    "down": "👎 down thumbs_down thumb_down thumbsdown downvote no não nao false falso -1 bad "
    "negative dislike disliked negativo unhelpful useless inútil inutil dissatisfied unsatisfied "
    "❌ ✗ 🙁 ☹",
    "escalated": "escalated escalation escalate escalado",
    "neutral": "neutral neutro 😐",
}
_RATINGS = {word: rating for rating, words in _SPELLINGS.items() for word in words.split()}
_NUMBER = re.compile(r"[+-]?\d{1,6}([.,]\d{1,17})?")
_SKIN_AND_STYLE = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]")


class Scale(Settings):
    """Ratings from `min` to `max`: `down` or less is bad, `up` or more is good."""

    min: float
    """The lowest rating."""
    max: float
    """The highest rating."""
    down: float | None = None
    """A rating of this or less is down. By default, any below the middle is."""
    up: float | None = None
    """A rating of this or more is up. By default, any above the middle is."""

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


Spellings = Annotated[list[str | bool | float], OneOrMore]


class Ratings(Settings):
    """A source's own words for each rating. They come before the usual ones, and before `scale`."""

    up: Spellings = []
    """Words or numbers for a good rating."""
    neutral: Spellings = []
    """Those for neither good nor bad."""
    down: Spellings = []
    """Those for a bad rating."""
    escalated: Spellings = []
    """Those for a conversation that went to a person."""

    @cached_property
    def by_spelling(self) -> dict[str, str]:
        return {_folded(word): rating for rating in _BEST_FIRST for word in getattr(self, rating)}

    @model_validator(mode="after")
    def _each_means_one_thing(self) -> Self:
        for rating in _BEST_FIRST:
            for word in getattr(self, rating):
                if (other := self.by_spelling[_folded(word)]) != rating:
                    raise ValueError(f'"{as_text(word)}" is both {rating} and {other}')
        return self


def read_rating(value: Any, scale: Scale | None, own: Ratings | None = None) -> str:
    text = _folded(value)
    if own and text in own.by_spelling:
        return own.by_spelling[text]
    if _NUMBER.fullmatch(text):
        number = float(text)
        if scale:
            return scale.rating(number)
        if abs(number) == 1:
            return "up" if number > 0 else "down"
        # 0 is a thumbs-down in some systems and "not rated" in others.
        raise BadValueError(f"rating {number:g} needs a scale, such as scale: {{min: 1, max: 5}}")
    # In "👍 Yes" and "Yes (helpful)", every piece has to say the same.
    pieces = [text] if text in _RATINGS else re.findall(r"[+-]?\w+|[^\w\s.,;:!()/-]", text)
    said = {_meaning(piece) for piece in pieces}
    if len(said) != 1 or (rating := said.pop()) is None:
        raise BadValueError(
            "rating is not one that we know, such as up, down or escalated; name it in ratings"
        )
    return rating


def _folded(value: Any) -> str:
    text = unicodedata.normalize("NFC", as_text(value)).strip().casefold().replace("−", "-")
    if _NUMBER.fullmatch(text):
        return f"{float(text.replace(',', '.')):.12f}"
    return re.sub(r"(?<=\w)[\s-]+(?=\w)", "_", _SKIN_AND_STYLE.sub("", text))


def _meaning(word: str) -> str | None:
    denied = re.fullmatch(r"(?:not|não|nao)_(\w+)", word)
    return "down" if denied and _RATINGS.get(denied[1]) == "up" else _RATINGS.get(word)
