"""Finds a person's text in stored values, however it is spelled there."""

import unicodedata
from collections.abc import Iterable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import regex

from regua.common.spelling import ESCAPE, fold_typography, unescaped

_ACCENTS = regex.compile(r"[\u0300-\u036f]+")
_OTHER_DIGIT = regex.compile(r"[^\D0-9]")
_NUMBER = regex.compile(r"[\s()+./-]*(?:[0-9][\s()./-]*){8,}")
_GAP = regex.compile(r"([\W_]+)")
_WRAPPED = r"(?:[-=]?\r?\n)?"
# A purge cannot be undone, and without its space "Ana L" would be found in "analysis".
_LETTERS_TO_JOIN = 8
_ESCAPE_LAYERS = 3


def folded(text: str) -> str:
    """Without letter case, accents or typography."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", fold_typography(text)).casefold()
    plain = _OTHER_DIGIT.sub(lambda m: str(unicodedata.digit(m[0], 0)), _ACCENTS.sub("", apart))
    return unicodedata.normalize("NFC", plain)


class TextSearch:
    """Tells whether a value holds any spelling of some texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        patterns = {_pattern(folded(form)) for text in texts for form in _forms(text)}
        self._patterns = [regex.compile(pattern) for pattern in patterns]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def finds_in(self, text: str) -> bool:
        """Each layer of escapes is searched, since the \\n of C:\\nancy is no line break."""
        for _ in range(_ESCAPE_LAYERS + 1):
            plain = folded(text)
            if any(pattern.search(plain) for pattern in self._patterns):
                return True
            text, changes = ESCAPE.subn(lambda match: unescaped(match[0]), text)
            if not changes:
                break
        return False

    def rows(self, batch: pa.RecordBatch, columns: Iterable[str]) -> pa.Array:
        """Which rows hold it in any of these columns."""
        masks = (self.among(batch[name]) for name in columns if self)
        return reduce(pc.or_, masks, pa.repeat(False, len(batch)))

    def among(self, values: pa.Array) -> pa.Array:
        found = [text for text in pc.unique(values).to_pylist() if text and self.finds_in(text)]
        return pc.is_in(values, pa.array(found, values.type))


def _forms(text: str) -> set[str]:
    """Also as UTF-8 that was misread, and a phone without its country code."""
    import phonenumbers

    forms = {text, *(text.encode().decode(code, "replace") for code in ("cp1252", "latin-1"))}
    for phone in phonenumbers.PhoneNumberMatcher(text, "ZZ"):
        national = phonenumbers.national_significant_number(phone.number)
        if phone.raw_string == text.strip() and _NUMBER.fullmatch(national):
            forms.add(national)
    return forms


def _pattern(text: str) -> str:
    if _NUMBER.fullmatch(text):
        return r"[\s()./_-]{0,4}".join(regex.findall("[0-9]", text))
    pieces = _GAP.split(text.strip())
    words, pending = pieces[::2], pieces[1::2]
    least = int(len("".join(words)) < _LETTERS_TO_JOIN)
    pattern = _WRAPPED.join(words[0])
    for before, gap, after in zip(words, pending, words[1:], strict=False):
        if not (before and after):
            pattern += regex.escape(gap)
        elif gap.isspace() or gap in ("-", "'"):
            pattern += rf"(?:[\W_]|<br ?/?>){{{least},200}}"
        else:
            # The ledger of splits holds a case's words with spaces for their punctuation.
            pattern += rf"(?:\s*+{regex.escape(gap.strip())}\s*+|\s++)"
        pattern += _WRAPPED.join(after)
    # A space that was typed at an end asks for the edge of a word.
    return r"(?<!\w)" * text[:1].isspace() + pattern + r"(?!\w)" * text[-1:].isspace()
