"""The `redact` block: finds personal data, and gives each value one stand-in."""

import hmac
from collections.abc import Callable
from functools import cached_property, partial
from string import ascii_lowercase
from typing import Annotated, Any, Literal, get_args

import regex
from pydantic import field_validator

from regua.common import secrets
from regua.common.errors import InputError
from regua.common.settings import OneOrMore, Settings, Text, at_key
from regua.common.spelling import Respelled
from regua.common.values import as_structure, as_text, digest, to_json
from regua.suite.personal import Found, cards, cpfs, emails, phones, undisguised

Kind = Literal["email", "card", "cpf", "phone"]

_STAND_IN = regex.compile(r"<\w+_[a-z]{8}>")
_PATTERN_SECONDS = 5
_Finder = tuple[str, Callable[[str], Found]]


class Redaction(Settings):
    """Replaces personal data in feedback before it is stored."""

    kinds: Annotated[list[Kind], OneOrMore] = list(get_args(Kind))
    """What to replace."""
    regions: Annotated[list[Text], OneOrMore] = ["BR", "US"]
    """The countries whose phone numbers are recognized without a `+`."""
    patterns: dict[Text, Text] = {}
    """Your own kinds, as regular expressions by name."""
    keep: Annotated[list[Text], OneOrMore] = []
    """Values that stay, such as your help desk's address."""
    key: Text = ""
    """A secret that goes into each stand-in's hash. Without one, a stand-in can be guessed by
    trying every phone number. Changing it changes the cases."""

    def fingerprint(self) -> str:
        return digest(self.model_dump(exclude={"key"}), self._stand_in("", ""))

    def apply(self, value: Any) -> Any:
        """Text, or JSON values, with stand-ins. Text that is JSON stays JSON."""
        if isinstance(value, dict):
            return {self.apply(key): self.apply(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.apply(item) for item in value]
        if isinstance(value, str) and (structure := as_structure(value)) is not value:
            return value if (changed := self.apply(structure)) == structure else to_json(changed)
        # pandas makes a float of a column of whole numbers that has a gap.
        is_whole = isinstance(value, float) and value.is_integer()
        if (is_whole or isinstance(value, str | int)) and (text := as_text(value)):
            return value if (changed := self._replace(text)) == text else changed
        return value

    def finds_in(self, text: str) -> bool:
        return any(value not in self._kept for value in self._values_in(text))

    def _values_in(self, text: str) -> set[str]:
        plain = undisguised(text)
        return {found[2] for each in self._finders for found in self._find(each, text, plain)}

    def _find(self, finder: _Finder, text: str, plain: Respelled) -> Found:
        kind, find = finder
        found = {plain.original_span(start, end): value for start, end, value in find(plain.text)}
        if plain.text != text:
            # A pattern may name what was respelled, and the % of "10%4111…" begins no escape.
            spans = () if kind in self.patterns else found
            taken = {place for span in spans for place in range(*span)}
            found |= {(a, b): value for a, b, value in find(text) if taken.isdisjoint(range(a, b))}
        return ((*span, value) for span, value in found.items())

    def _replace(self, text: str) -> str:
        plain = undisguised(text)
        for finder in self._finders:
            if not (found := sorted(self._find(finder, text, plain))):
                continue
            standing = {n for match in _STAND_IN.finditer(text) for n in range(*match.span())}
            pieces, done = [], 0
            for start, end, value in found:
                is_free = start >= done and standing.isdisjoint(range(start, end))
                if is_free and value not in self._kept:
                    pieces += [text[done:start], self._stand_in(finder[0], value)]
                    done = end
            text = "".join([*pieces, text[done:]])
            plain = undisguised(text)
        return text

    def _stand_in(self, kind: str, value: str) -> str:
        """Letters alone, so that a check on numbers finds none in it."""
        hashed = hmac.digest(self._key, f"{kind} {value}".encode(errors="replace"), "sha256")
        return f"<{kind}_{''.join(ascii_lowercase[byte % 26] for byte in hashed[:8])}>"

    @cached_property
    def _key(self) -> bytes:
        return secrets.expand(self.key).encode()

    @cached_property
    def _kept(self) -> set[str]:
        return {value for text in self.keep for value in self._values_in(text)}

    @cached_property
    def _finders(self) -> list[_Finder]:
        """An address may hold digits, and eleven digits may be a CPF or a phone: order matters."""
        known: dict[str, Callable[[str], Found]] = {"email": emails, "card": cards, "cpf": cpfs}
        known["phone"] = partial(phones, self.regions)
        own = [(name, _finder(name, pattern)) for name, pattern in self.patterns.items()]
        built_in = [(kind, find) for kind, find in known.items() if kind in self.kinds]
        return sorted([*own, *built_in], key=lambda finder: finder[0] != "email")

    @field_validator("regions")
    @classmethod
    def _are_countries(cls, regions: list[str]) -> list[str]:
        from phonenumbers import SUPPORTED_REGIONS

        for unknown in {region.upper() for region in regions} - SUPPORTED_REGIONS:
            raise ValueError(f'"{unknown}" is not a country code like BR or GB')
        return [region.upper() for region in regions]

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            if not regex.fullmatch(r"[^\W\d]+", name):
                raise at_key(name, "name a pattern with letters and _ only")
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise at_key(name, f"this is not a regular expression: {error}") from None
        return patterns


def _finder(name: str, pattern: str) -> Callable[[str], Found]:
    compiled = regex.compile(pattern)

    def find(text: str) -> Found:
        try:
            for match in compiled.finditer(text, timeout=_PATTERN_SECONDS):
                if match[0]:
                    yield *match.span(), match[0].casefold()
        except TimeoutError:
            raise InputError(f"redact.patterns.{name} ran for over {_PATTERN_SECONDS} s.") from None

    return find
