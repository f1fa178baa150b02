"""Reads the numbers in a text, each as a whole: 3 450, 7{,}200, 1 1/2, 2 million, 3 × 10^8."""

import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import regex

from regua.common.spelling import fold_typography

_compiled = cache(regex.compile)
_MAX_DIGITS = 400
_WORDS = {"hundred": 2, "thousand": 3, "lakh": 5, "crore": 7}
_WORDS |= {"million": 6, "billion": 9, "trillion": 12}
_WORDS |= {"mil": 3, "milhão": 6, "milhões": 6, "bilhão": 9, "bilhões": 9}
_SCALES = _WORDS | {"k": 3, "m": 6, "b": 9, "bn": 9, "万": 4, "萬": 4, "亿": 8, "億": 8}
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_OTHER = "\N{OBJECT REPLACEMENT CHARACTER}"
"""Stands for a number that cannot be read, such as a root."""


def _fraction(match: regex.Match[str]) -> str:
    parts = [part.strip("{} ") for part in match.captures("part")]
    if not all(regex.fullmatch(r"-?\d[\d.,]*", part) for part in parts):
        return _OTHER
    is_negative = sum(part.startswith("-") for part in (match["before"], *parts)) % 2
    whole = match["before"].strip("- ")
    return f" {'-' * is_negative}{whole and whole + ' '}{'/'.join(p.lstrip('-') for p in parts)}"


def _superscript(match: regex.Match[str]) -> str:
    return "^" + unicodedata.normalize("NFKC", match[0])


_Rewrite = tuple[str, str | Callable[[regex.Match[str]], str]]
_BEFORE_FOLDING: list[_Rewrite] = [
    (r"[—―…]|，(?!\d{3}(?!\d))", "; "),
    (r"(?<=\d)⁻?[⁰¹²³⁴-⁹]+", _superscript),
    (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
    (r"[¼-¾⅐-⅞]", lambda match: unicodedata.normalize("NFKC", match[0])),
    (r"⁄", "/"),
    (r"(?<![\w*])(\*{1,3}|__)(?=[^\s*])([^*\n]{1,40}?)\1(?![\d*])", r"\2"),  # Markdown's emphasis.
    (r"<sup>(-?\d+)</sup>", r"^\1"),
    # After a number, "minus" subtracts.
    (r"(?i)\b(?:negative|(?<=^|[:=] |\b(?:is|was|equals|of|to|at) )minus) (?=\d)", "-"),
]
_LATEX: list[_Rewrite] = [
    (r"\{([.,])\}", r"\1"),
    (r"(?<=\d,)\\[,!]|\\!|\\(?=\$)", ""),
    (r"\\[,;: ]|(?<=\d)~(?=\d{3})", " "),
    (r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1"),
    (r"\\times|\\cdot", "×"),
    (r"\^\{([+-]?\d+)\}|\^\(([+-]?\d+)\)", r"^\1\2"),
    (
        rf"(?P<before>(?:(?<!\w)-)?(?:(?<![\d.,])\d++ ?)?)"
        rf"\\[dtc]?frac(?: ?(?P<part>{_BRACES}|\d)){{2}}",
        _fraction,
    ),
    (rf"(?:\\sqrt(?:\[\d\])?|√) ?(?:{_BRACES}|\(?[\d.]*\)?)", _OTHER),
    (rf"\\(?:overline|bar|dot) ?(?:{_BRACES}|\d)", _OTHER),
    (r"(?:π|\\pi|(?<!\w)[a-z])/\d+", _OTHER),
    (r"\b(?:CO2e?|H2O|CH4|[NS]O2)\b|(?<=\d ?(?:[kcm]?m|ft))[23]\b", " "),
    (r"(?<=(?<![\d.,])0\.(?:\d{3} ?){0,9}\d{3}) (?=\d{3}(?![.,]?\d))", ""),  # 0.000 001
    # The exponent of a unit, a degree sign and a subscript are no numbers of their own.
    (rf"(?<=\p{{L}})\^-?\d+|\^\{{?\\circ\}}?|_{_BRACES}", " "),
]
_CITATIONS: list[_Rewrite] = [
    (r"(?<=\])\(https?://[^\s)]*\)|https?://\S+|【\d[^【】]*†[^【】]*】", " "),
    (
        # Brackets may also hold the answer itself: "[42]", "Rating: [[7]]", "it is [42]".
        r"(?i)(?=[\[【])(?<!^\W{0,9}|[\\\[]|(?:=|\b(?:is|are|was|equals|é|answer|result|score|rating"
        r"|total|resposta))[:* ]*)"
        r"[\[【](?:\^|\p{L}+[ _:-]{0,2})?\d{1,3}(?: ?[,;-] ?\d{1,3})*"
        r"(?:, pp?\. ?[\d-]+)?[\]】]",
        " ",
    ),
]
_NUMBER = regex.compile(
    rf"""
    (?P<other> \d++(?:/\d++){{2,}} | \d++(?::\d\d)++ | \d{{4}}-\d\d-\d\d(?!\d) )
    # A hyphen straight after a word or a number joins (B-52, 10-12); it is not a minus sign.
    | (?P<minus>(?<![A-Za-z0-9])-)? (?:(?P<currency>(?:(?<![A-Za-z])[A-Z]{{1,2}})?\$|[€£¥₹])[ ]?)?
      (?:(?<![A-Za-z])(?P<whole>\d{{1,9}})[ ](?=\d{{1,2}}/\d))?
      (?P<digits>
          (?P<grouped>(?<![A-Za-z])[1-9]\d{{0,2}}(?:[ '_]\d{{3}}(?!\d))++(?:[.,]\d++)?)
          | \d++(?:[.,]\d++)*+ | (?<![\w.])\.\d++ | {_OTHER})
      (?: (?:[eE]|[ ]?[×x*·][ ]?10\^)(?P<exponent>[+-]?\d{{1,3}})(?!\d)
          | \^(?P<power>[+-]?\d{{1,3}})(?![.,]?\d) )?
      (?:[ ]?/[ ]?(?P<divisor>\d++(?:[.,]\d++)*+))?
      (?: (?:[ -]?(?P<scale>(?i:{"|".join(_WORDS)}))s?\b)+ | (?P<scale>k\b|bn\b|[万萬亿億])
          # 300K alone may be a temperature. Before a plural, it counts things.
          | (?P<scale>K)(?=[ ][a-z]{{3,}}s\b)
          | (?(currency)(?P<scale>[KMBm])\b) )?
      (?P<other> (?:[ ]?(?:{_OTHER}|π|\\pi\b) | \^(?:\{{[^{{}}]*\}}|[\w.+-]*))++ (?:/\d+)? )?
    """,
    regex.VERBOSE,
)


class Numeral(NamedTuple):
    """A number as it is written. Its value is None if only a part of it could be read."""

    spelling: str
    value: Fraction | None


def numerals(text: str, decimal: str, *, cites: bool = False) -> list[Numeral]:
    """With `cites`, links and citations such as [2] are passed over."""
    text = fold_typography(_rewritten(text, _BEFORE_FOLDING))
    text = _rewritten(_rewritten(text, _CITATIONS if cites else []), _LATEX)
    return [Numeral(match[0], _value(match, decimal)) for match in _NUMBER.finditer(text)]


def _rewritten(text: str, rewrites: list[_Rewrite]) -> str:
    for pattern, replacement in rewrites:
        text = _compiled(pattern).sub(replacement, text)
    return text


def _value(match: regex.Match[str], decimal: str) -> Fraction | None:
    if match["other"] or len(match[0]) > _MAX_DIGITS:
        return None
    digits = match["digits"]
    if match["grouped"]:
        digits, decimal = regex.sub("[ '_]", "", digits).replace(",", "."), "."
    number, divisor = _plain(digits, decimal), _plain(match["divisor"] or "1", decimal)
    power = int(match["power"] or 1)
    if number is None or not divisor or (power < 0 and not number):
        return None
    number = int(match["whole"] or 0) + number**power / divisor
    scale = sum(_SCALES[word.lower()] for word in match.captures("scale"))
    number *= Fraction(10) ** (int(match["exponent"] or 0) + scale)
    return -number if match["minus"] else number


def _plain(digits: str, decimal: str) -> Fraction | None:
    marks = [(".", ","), (",", ".")]
    for point, comma in marks if decimal == "." else reversed(marks):
        # India groups by twos above the thousands: 1,23,456.
        indian = r"|[1-9]\d?(,\d\d)+,\d{3}" if comma == "," else ""
        groups = rf"[1-9]\d{{0,2}}(\{comma}\d{{3}})+{indian}"
        if _compiled(rf"(\d*|{groups})(\{point}\d+)?").fullmatch(digits):
            return Fraction(digits.replace(comma, "").replace(point, "."))
    return None
