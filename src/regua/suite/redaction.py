"""The `redact` block: finds personal data, and gives each value one stand-in."""

import hmac
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from string import ascii_lowercase
from typing import Annotated, Any, Literal, get_args

import regex
from pydantic import field_validator

from regua import secrets
from regua.errors import InputError
from regua.settings import OneOrMore, Settings, Text, at_key
from regua.values import as_structure, as_text, digest, to_json

Kind = Literal["email", "card", "cpf", "phone"]
Found = Iterator[tuple[int, int, str]]
"""Where each value starts and ends, and its one spelling."""

_STAND_IN = regex.compile(r"<\w+_[a-z]{8}>")
_EMAIL = regex.compile(r"\w[\w.%+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_DIGIT_GROUPS = regex.compile(r"(?<![\w.])[0-9]{3,19}(?:[ \xa0.-][0-9]{1,19})*+(?!\w)")
_CPF = regex.compile(r"(?<![0-9])[0-9]{3}[. ]?[0-9]{3}[. ]?[0-9]{3}[-. /]?[0-9]{2}(?![0-9])")
_MANY_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){6}")
_PATTERN_SECONDS = 5


class Redaction(Settings):
    kinds: Annotated[list[Kind], OneOrMore] = list(get_args(Kind))
    regions: Annotated[list[Text], OneOrMore] = ["BR", "US"]
    patterns: dict[Text, Text] = {}
    keep: Annotated[list[Text], OneOrMore] = []
    key: Text = ""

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
        if isinstance(value, str | int) and (text := as_text(value)):
            return value if (changed := self._replace(text)) == text else changed
        return value

    def finds_in(self, text: str) -> bool:
        values = (found[2] for _, find in self._finders for found in find(text))
        return any(value not in self._kept for value in values)

    def _replace(self, text: str) -> str:
        for kind, find in self._finders:
            standing = {n for match in _STAND_IN.finditer(text) for n in range(*match.span())}
            pieces, done = [], 0
            for start, end, value in sorted(find(text)):
                is_free = start >= done and standing.isdisjoint(range(start, end))
                if is_free and value not in self._kept:
                    pieces += [text[done:start], self._stand_in(kind, value)]
                    done = end
            text = "".join([*pieces, text[done:]])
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
        return {found[2] for text in self.keep for _, find in self._finders for found in find(text)}

    @cached_property
    def _finders(self) -> list[tuple[str, Callable[[str], Found]]]:
        """An address may hold digits, and eleven digits may be a CPF or a phone: order matters."""
        known = {"email": _emails, "card": _cards, "cpf": _cpfs, "phone": self._phones}
        own = [(name, _finder(name, pattern)) for name, pattern in self.patterns.items()]
        built_in = [(kind, find) for kind, find in known.items() if kind in self.kinds]
        return sorted([*own, *built_in], key=lambda finder: finder[0] != "email")

    def _phones(self, text: str) -> Found:
        from phonenumbers import PhoneNumberFormat, PhoneNumberMatcher, format_number

        # ZZ is no country, where only a number with a + is one.
        for region in (self.regions or ["ZZ"]) if _MANY_DIGITS.search(text) else ():
            for match in PhoneNumberMatcher(text, region, max_tries=sys.maxsize):
                yield match.start, match.end, format_number(match.number, PhoneNumberFormat.E164)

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


def _emails(text: str) -> Found:
    from email_validator import EmailNotValidError, validate_email

    for match in _EMAIL.finditer(text) if "@" in text else ():
        try:
            address = validate_email(match[0], check_deliverability=False, test_environment=True)
        except EmailNotValidError:
            continue
        yield *match.span(), address.normalized.casefold()


def _cards(text: str) -> Found:
    """An expiry date or an amount may follow a card's number with only a space between."""
    from stdnum import luhn

    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(regex.finditer(r"[0-9]+", run[0]))
        for first in range(len(groups)):
            for last in range(first, min(first + 5, len(groups))):
                sizes = [len(group[0]) for group in groups[first : last + 1]]
                digits = "".join(group[0] for group in groups[first : last + 1])
                is_shaped = 13 <= len(digits) <= 19 and min(sizes[:-1], default=4) >= 4
                if is_shaped and digits[0] in "23456" and luhn.is_valid(digits):
                    start = run.start()
                    yield start + groups[first].start(), start + groups[last].end(), digits


def _cpfs(text: str) -> Found:
    from stdnum.br import cpf

    for match in _CPF.finditer(text):
        if cpf.is_valid(digits := regex.sub(r"\D", "", match[0])):
            yield *match.span(), digits
