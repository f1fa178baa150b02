"""Finds addresses, cards, CPFs and phones in text, however they are written or hemmed in."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence

import regex

from regua.common.spelling import ESCAPE, LOOK_ALIKE, Respelled, fold_typography, unescaped

Found = Iterator[tuple[int, int, str]]
"""Where each value starts and ends, and its one spelling."""

_DISGUISE = regex.compile(
    rf"{ESCAPE.pattern}|{LOOK_ALIKE.pattern}|[^\D0-9]|(?i: ?[\[(](?:at|dot)[\])] ?)"
)
# These scripts put no space between a word and an address.
_UNSPACED = r"\p{Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LATIN = r"\p{Latin}\u0300-\u036f"
_LOCAL_PART = regex.compile(r"(?r)[\w.%+'-]{1,64}")
_BEFORE_ADDRESS = regex.compile(
    rf"(?r)\.\.|[{_UNSPACED}](?=[^{_UNSPACED}]+$)|[^\W\d_{_LATIN}](?=\p{{Latin}})|^"
)
_DOMAIN = regex.compile(
    # In "example.com.Thanks", a sentence has begun.
    rf"[{_LATIN}0-9-]{{1,63}}(?:\.[{_LATIN}0-9-]{{1,63}}){{0,7}}"
    rf"\.(?!(?<=\.[a-z]+\.)[A-Z][a-z]{{3}})(?:xn--[a-z0-9-]*[a-z0-9]|[{_LATIN}]{{2,63}})"
    rf"|(?:[\p{{L}}\p{{M}}0-9-]{{1,63}}\.){{1,8}}(?:[{_LATIN}]{{2,63}}|[\p{{L}}\p{{M}}]{{2,63}})"
)
_GAP = r"(?:\s{0,2}[._/-]\s{0,2}|\s{1,3})"
_DIGIT_GROUPS = regex.compile(
    rf"(?<![0-9])(?!(?<=[0-9]\.)[0-9]{{13}})[0-9]{{3,}}+(?:{_GAP}[0-9]++)*+"
)
_PLAIN_CARD = regex.compile(r"[2-6][0-9]{3,}(?:[ .-][0-9]{4,})*(?:[ .-][0-9]+)?")
# With wider gaps, only the usual groups tell a card from a table of numbers.
_WIDE_CARD = regex.compile(
    rf"[3-6][0-9]{{3}}{_GAP}(?:(?:[0-9]{{4}}{_GAP}){{2}}[0-9]{{4}}|[0-9]{{6}}{_GAP}[0-9]{{5}})"
)
_CPF = regex.compile(
    r"(?<![0-9])(?:[0-9]{3}(?:[.-]\s?| )?){2}[0-9]{3}(?:\s?[-./]\s?| )?[0-9]{2}(?![0-9])"
)
_MANY_DIGITS = regex.compile(r"\d(?:\D{0,4}\d){6}")
_GLUED_LETTER = regex.compile(r"\p{Latin}(?=\d)|(?<=\d)\p{Latin}")
_WRAPPED_PHONE = regex.compile(r"(?=[\r\n])(?<=\+\d[\d ()-]{0,18}\r?)\s(?=\n?[\d(])")
_HASH = regex.compile(r"\p{AHex}{8}(?:-\p{AHex}{4}){3}-\p{AHex}{12}|\p{AHex}{24,}")


def undisguised(text: str) -> Respelled:
    """With escapes read, typography folded, and the digits of any script as ASCII."""

    def plain(written: str) -> str:
        if len(written) > 1:
            word = written.strip(" []()").lower()
            written = {"at": "@", "dot": "."}.get(word) or unescaped(written)
        return str(unicodedata.digit(written)) if _is_digit(written) else fold_typography(written)

    return Respelled(text, _DISGUISE, plain)


def _is_digit(text: str) -> bool:
    return len(text) == 1 and text.isdecimal()


def emails(text: str) -> Found:
    from email_validator import EmailNotValidError, validate_email

    done = 0
    for at in regex.finditer("@", text):
        local = _LOCAL_PART.match(text, min(done, at.start()), at.start())
        if not (local and (domain := _DOMAIN.match(text, at.end()))):
            continue
        before = _BEFORE_ADDRESS.search(local[0])
        name = local[0][before.end() if before else 0 :].lstrip("_.%+'-")
        try:
            address = validate_email(
                f"{name}@{domain[0]}", check_deliverability=False, test_environment=True
            )
        except EmailNotValidError:
            continue
        done = domain.end()
        yield at.start() - len(name), done, address.normalized.casefold()


def cards(text: str) -> Found:
    """An expiry date or an amount may follow a card's number with only a space between."""
    from stdnum import luhn

    for run in _DIGIT_GROUPS.finditer(_without_hashes(text)):
        groups = list(regex.finditer(r"[0-9]+", run[0])) if len(run[0]) >= 13 else []
        for first, opening in enumerate(groups):
            for last in range(first, min(first + 5, len(groups))):
                digits = "".join(group[0] for group in groups[first : last + 1])
                start, end = run.start() + opening.start(), run.start() + groups[last].end()
                if (
                    13 <= len(digits) <= 19
                    and any(card.fullmatch(text, start, end) for card in (_PLAIN_CARD, _WIDE_CARD))
                    and luhn.is_valid(digits)
                ):
                    yield start, end, digits


def cpfs(text: str) -> Found:
    from stdnum.br import cpf

    for match in _CPF.finditer(text):
        if cpf.is_valid(digits := regex.sub(r"\D", "", match[0])):
            yield *match.span(), digits


def phones(regions: Sequence[str], text: str) -> Found:
    if not _MANY_DIGITS.search(text):
        return
    found = list(_spaced_phones(regions, text))
    yield from found
    # The library passes over a number that touches a letter, or goes on in the next line.
    bare = _without_hashes(text)
    if (apart := _GLUED_LETTER.sub("\n", _WRAPPED_PHONE.sub(" ", bare))) != bare:
        taken = {place for start, end, _ in found for place in range(start, end)}
        for start, end, number in _spaced_phones(regions, apart):
            beside = text[max(start - 1, 0) : start] + text[end : end + 1]
            is_a_code = text[start:end].isdigit() and beside.isupper()  # Such as INV2125551234.
            if not is_a_code and taken.isdisjoint(range(start, end)):
                yield start, end, number


def _spaced_phones(regions: Sequence[str], text: str) -> Found:
    from phonenumbers import PhoneNumberFormat, PhoneNumberMatcher, format_number

    # ZZ is no country, where only a number with a + is one.
    for region in regions or ["ZZ"]:
        for match in PhoneNumberMatcher(text, region, max_tries=sys.maxsize):
            yield match.start, match.end, format_number(match.number, PhoneNumberFormat.E164)


def _without_hashes(text: str) -> str:
    """A hash or a UUID often holds digits that would pass for a card or a phone."""
    return _HASH.sub(lambda m: "\n" * len(m[0]) if regex.search("[a-fA-F]", m[0]) else m[0], text)
