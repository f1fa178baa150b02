"""The many ways to write one text: look-alike characters, invisible ones, and escapes."""

import html
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from urllib.parse import unquote

import regex

from regua.common.values import storable

_LOOK_ALIKES = {
    "": r"\p{Default_Ignorable_Code_Point}",
    "'": r"‘’‚‛ʼ′´＇",
    '"': r"“”„‟″«»＂",
    "-": r"\u2010-\u2015\u2212\u2e3a\u2e3b\ufe58\ufe63",
    " ": r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000",
}
# An ellipsis, ligatures and full-width ASCII. All of NFKC would also make x² into x2.
_COMPATIBLE = r"\u2026\ufb00-\ufb06\uff01-\uff5e"
_FOLDED = "".join(_LOOK_ALIKES.values()) + _COMPATIBLE
_CLASSES = {plain: regex.compile(f"[{members}]") for plain, members in _LOOK_ALIKES.items()}
LOOK_ALIKE = regex.compile(f"[{_FOLDED}]")
_ONLY_TYPOGRAPHY = regex.compile(rf"[\p{{P}}\s{_FOLDED}]*")

# Each further layer of JSON doubles the backslashes.
ESCAPE = regex.compile(
    r"\\{1,8}(?:u[dD][89abAB]\p{AHex}{2}\\{1,8}u\p{AHex}{4}|u\p{AHex}{4}|x\p{AHex}{2}"
    r"|U000\p{AHex}{5}|[nrt\"'/_*.@+()-])"
    r"|%[0-7]\p{AHex}|%[c-fC-F]\p{AHex}(?:%[89abAB]\p{AHex}){1,3}"
    r"|&(?:#[0-9]{1,7}|#[xX]\p{AHex}{1,6}|[A-Za-z]{2,10});"
)


def plain_character(character: str) -> str:
    for plain, members in _CLASSES.items():
        if members.match(character):
            return plain
    return unicodedata.normalize("NFKC", character)


def fold_typography(text: str) -> str:
    """Quotes, dashes, spaces and the like as ASCII, no invisible characters, and accents in NFC."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", LOOK_ALIKE.sub(lambda m: plain_character(m[0]), text))


def is_only_typography(text: str) -> bool:
    """Whoever looks for such a text, such as an em dash, means those very characters."""
    return bool(_ONLY_TYPOGRAPHY.fullmatch(text))


def unescaped(escape: str) -> str:
    """What a match of ESCAPE stands for in JSON, Python, Markdown, a URL or HTML."""
    if escape[0] == "%":
        return unquote(escape)
    if escape[0] == "&":
        return html.unescape(escape)
    codes = [code for code in escape.split("\\") if code]
    if codes[0][0] in "uUx":
        return storable("".join(chr(int(code[1:], 16)) for code in codes))
    return {"n": "\n", "r": "\r", "t": "\t"}.get(codes[0], codes[0])


class Respelled:
    """A text with each match of a pattern replaced, and the way back to the original's places."""

    def __init__(self, original: str, pattern: regex.Pattern[str], new: Callable[[str], str]):
        pieces, done, length = [], 0, 0
        self._starts: list[int] = []
        self._changes: list[tuple[int, int, int]] = []
        for match in pattern.finditer(original):
            replacement = new(match[0])
            pieces += [original[done : match.start()], replacement]
            self._starts.append(length + match.start() - done)
            length, done = self._starts[-1] + len(replacement), match.end()
            self._changes.append((length, *match.span()))
        self.text = "".join([*pieces, original[done:]])

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """A span that begins or ends inside a replacement takes in all that it replaced."""
        if before := bisect_right(self._starts, start):
            its_end, old_start, old_end = self._changes[before - 1]
            start = old_start if start < its_end else old_end + start - its_end
        if before := bisect_left(self._starts, end):
            its_end, _, old_end = self._changes[before - 1]
            end = old_end + max(end - its_end, 0)
        return start, max(start, end)
