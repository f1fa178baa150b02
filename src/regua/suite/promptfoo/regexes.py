"""A JavaScript regular expression, as a Python one with the same meaning."""

import re

import regex

from regua.suite.promptfoo.config import UnsupportedError

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[A-Za-z]|k<\w+>|.)"
_TOKENS = re.compile(
    rf"{_ESCAPE}|\[\^?(?:\\.|[^\]\\])*\]|\(\?(?:[:=!]|<[=!]|<\w+>)?|(?:[*+?]|\{{\d+(?:,\d*)?\}})\??|.",
    re.DOTALL,
)
_PLAIN = {".": r"[^\n\r\u2028\u2029]", "$": r"\Z", "{": r"\{", "[]": "(?!)", "[^]": r"[\s\S]"}
_PLAIN |= {r"\s": f"[{_SPACE}]", r"\S": f"[^{_SPACE}]"}


def from_javascript(pattern: str) -> str:
    pieces, was_quantifier = [], False
    for token in _TOKENS.findall(pattern):
        is_quantifier = token[0] in "*+?" or (token[0] == "{" and len(token) > 1)
        if token == "(?" or (is_quantifier and was_quantifier):
            raise UnsupportedError("its pattern is not valid in JavaScript")
        was_quantifier = is_quantifier
        if token in _PLAIN:
            pieces.append(_PLAIN[token])
        elif token[0] == "[" and len(token) > 1:
            pieces.append("[" + re.sub(rf"{_ESCAPE}|\[", _in_class, token[1:], flags=re.DOTALL))
        else:
            pieces.append(_escape(token) if token[0] == "\\" else token)
    # JavaScript's \d, \w and \b know only ASCII.
    result = "(?a)" * bool(re.search(r"\\[dDwWbB]", pattern)) + "".join(pieces)
    try:
        regex.compile(result)
    except regex.error as error:
        raise UnsupportedError(f"its pattern is not valid: {error}") from None
    return result


def _in_class(match: re.Match[str]) -> str:
    return {"[": r"\[", r"\s": _SPACE}.get(match[0]) or _escape(match[0])


def _escape(token: str) -> str:
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith(r"\c") and len(token) == 3:
        return rf"\x{ord(token[2]) % 32:02x}"
    # A letter that means nothing there, such as the A of \A, is just that letter.
    return (
        token[1]
        if len(token) == 2 and token[1].isalpha() and token[1] not in "bBdDfnrSstvwW"
        else token
    )
