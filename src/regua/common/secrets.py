"""`${NAME}` references to the environment, and keeping secrets out of what we hash and store."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from regua.common.errors import InputError

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(
    r"(?:^|[^a-z])(?:auth|pass|sig)(?:$|[^a-z])|[^a-z]pwd|(?-i:^pwd$)|key(?:$|[^a-z])|token(?:$|[^a-z])"
    r"|secret|passw|credential|authorization|cookie|signature",
    re.IGNORECASE,
)
_SURELY_SECRET = re.compile(
    r"secret|passw|credential|authorization|(?:^|[^a-z])(?:auth|bearer)(?:$|[^a-z])"
    r"|(?:api|access|private|master|subscription|session|refresh)[^a-z]?(?:key|token)",
    re.IGNORECASE,
)
_CHOOSES_BEHAVIOUR = re.compile(
    r"prompt|config|model|route|routing|variant|version|template|experiment|feature|flag|cache"
    r"|index|deployment|tenant|persona(?!l)|virtual|partition|(?:^|[^a-z])(?:max|stop|eos|sort)[^a-z]",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_TOKEN = re.compile(
    r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]*[^\W_]{16,}[\w-]*"
    r"|\bsk-[\w-]{8,}|\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
)
_ONLY_REFERENCES = re.compile(rf"(?i:bearer |basic |token )?(?:{REFERENCE.pattern}:?)+")
_QUERY_PAIR = re.compile(r"(?<=[?&])([^=&\s]+)=([^&\s]*)")
_FUNCTION_KEY = re.compile(r"(?<=[?&]code=)(?!\$?\{)[^&\s]+")  # Azure Functions calls its key so.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,80})(["']? ?[:=] ?["']?(?:Bearer )?)[^\s"'{$]+(?=["']|[ \t]*$)""", re.M
)


def is_secret(name: str) -> bool:
    """Whether a variable, header or parameter with this name may hold a secret."""
    return bool(_SECRET_NAME.search(name))


def is_credential(name: str) -> bool:
    """Like `is_secret`, but not for a name that says what it selects, such as `prompt_key`."""
    is_plain = _SURELY_SECRET.search(name) or not _CHOOSES_BEHAVIOUR.search(name)
    return is_secret(name) and bool(is_plain)


def lookup(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise InputError(f"The environment variable {name} is not set. Export it and try again.")


def expand(text: str) -> str:
    return REFERENCE.sub(lambda match: lookup(match[1]), text)


def expand_public(settings: Any, place: str = "") -> Any:
    """`expand` for hashing, at any depth. A secret variable keeps its name, and all else its value.

    `place` is the name of the header or parameter that holds these settings.
    """
    if isinstance(settings, dict):
        return {name: expand_public(item, str(name)) for name, item in settings.items()}
    if isinstance(settings, list):
        return [expand_public(item, place) for item in settings]
    if not isinstance(settings, str):
        return settings
    return REFERENCE.sub(lambda ref: ref[0] if _is_hidden(ref, place) else lookup(ref[1]), settings)


def expand_names(text: str) -> str:
    """`expand` for a model's or a version's name, which is shown. A secret stays a reference."""
    return REFERENCE.sub(lambda ref: ref[0] if is_secret(ref[1]) else lookup(ref[1]), text)


def masked(settings: Any, is_hidden: bool = False, in_headers: bool = False) -> Any:
    """Settings that may be stored and shown. No variable is expanded, since any may be a secret,
    and a secret that is written out becomes ***: one that its name or its look gives away."""
    if isinstance(settings, dict):
        hides = is_secret if in_headers else is_credential
        return {
            name: masked(item, is_hidden or hides(str(name)), "header" in str(name).lower())
            for name, item in settings.items()
        }
    if isinstance(settings, list):
        return [masked(item, is_hidden, in_headers) for item in settings]
    if settings is None or isinstance(settings, bool) or _ONLY_REFERENCES.fullmatch(str(settings)):
        return settings
    if is_hidden:
        return "***"
    if not isinstance(settings, str):
        return settings
    return _TOKEN.sub("***", _FUNCTION_KEY.sub("***", public_url(settings)))


def masked_text(text: str) -> str:
    """A file's text without the values of lines such as `password=hunter2`, or URLs' logins."""
    return _ASSIGNMENT.sub(
        lambda line: f"{line[1]}{line[2]}***" if _SURELY_SECRET.search(line[1]) else line[0],
        public_url(text),
    )


def _is_hidden(reference: re.Match[str], place: str) -> bool:
    """`${SHOP_KEY}` might select anything, so it is a secret only where a credential goes."""
    parts = _credential_parts(reference.string, place)
    is_placed = any(reference[0] in part for part in parts)
    return is_credential(reference[1]) and bool(is_placed or _SURELY_SECRET.search(reference[1]))


def _credential_parts(text: str, place: str) -> Iterator[str]:
    if is_credential(place):
        yield text
    yield from (login[:-1].rpartition(":")[2] for login in _URL_LOGIN.findall(text))
    yield from (value for name, value in _QUERY_PAIR.findall(text) if is_credential(name))


def credentials_in(settings: Any, place: str = "") -> Iterator[str]:
    """The secrets that these settings send, whether from a variable or written out."""
    if isinstance(settings, dict):
        for name, item in settings.items():
            yield from credentials_in(item, str(name))
    elif isinstance(settings, list):
        for item in settings:
            yield from credentials_in(item, place)
    elif isinstance(settings, str):
        yield from (lookup(name) for name in REFERENCE.findall(settings) if is_credential(name))
        for part in _credential_parts(expand(settings), place):
            yield from (unquote(part), part.split(" ")[-1])  # As in "Bearer TOKEN".


def public_url(text: str) -> str:
    """Text without the logins and secret query values of the URLs in it."""
    text = _URL_LOGIN.sub("", text)
    return _QUERY_PAIR.sub(lambda pair: f"{pair[1]}=***" if is_secret(pair[1]) else pair[0], text)


def _spellings(values: Iterable[str]) -> set[str]:
    """A server may quote a secret as it stood in a URL, or inside JSON."""
    spelled = set()
    for value in values:
        if len(value) >= 6:
            in_json = json.dumps(value)[1:-1]
            in_url = quote(value, safe="", errors="replace")
            spelled |= {value, in_url, in_json, in_json.replace("/", "\\/")}
    return spelled


class Scrubber:
    """Removes secrets from text that came back from a server or from users' code."""

    def __init__(self, sent: Iterable[str] = ()) -> None:
        sent = _spellings(sent)
        held = _spellings(value for name, value in os.environ.items() if is_secret(name))
        self._all = sorted(sent | held, key=len, reverse=True)
        # A short or unsent value may be an ordinary word, and replacing it would change a score.
        self._certain = [value for value in self._all if value in sent and len(value) >= 12]

    def error(self, text: str) -> str:
        return public_url(self._without(self._all, text))

    def answer(self, text: str) -> str:
        return self._without(self._certain, text)

    def settings(self, text: str) -> str:
        return self._without([value for value in self._all if len(value) >= 12], text)

    @staticmethod
    def _without(secrets: list[str], text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "***")
        return text
