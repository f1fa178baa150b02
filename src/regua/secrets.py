"""`${NAME}` references to the environment, and keeping secrets out of what we hash and store."""

import os
import re
from collections.abc import Iterable

from regua.errors import InputError

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(
    r"(?:^|[^a-z])(?:auth|pass|sig)(?:$|[^a-z])|[^a-z]pwd|(?-i:^pwd$)|key(?:$|[^a-z])|token(?:$|[^a-z])"
    r"|secret|passw|credential|authorization|cookie|signature",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_QUERY_PAIR = re.compile(r"(?<=[?&])([^=&\s]+)=[^&\s]*")


def is_secret(name: str) -> bool:
    """Whether a variable, header or parameter with this name is taken to hold a secret."""
    return bool(_SECRET_NAME.search(name))


def lookup(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise InputError(f"The environment variable {name} is not set. Export it and try again.")


def expand(text: str) -> str:
    return REFERENCE.sub(lambda match: lookup(match[1]), text)


def expand_public(text: str) -> str:
    """`expand` for hashing: a changed address shows, a rotated key does not."""
    return REFERENCE.sub(lambda match: match[0] if is_secret(match[1]) else lookup(match[1]), text)


def public_url(text: str) -> str:
    """Text without the logins and secret query values of the URLs in it."""
    text = _URL_LOGIN.sub("", text)
    return _QUERY_PAIR.sub(lambda pair: f"{pair[1]}=***" if is_secret(pair[1]) else pair[0], text)


class Scrubber:
    """Removes secrets from text that came back from a server or from users' code."""

    def __init__(self, sent: Iterable[str] = ()) -> None:
        sent = set(sent)
        held = {value for name, value in os.environ.items() if is_secret(name)}
        self._all = sorted((value for value in sent | held if len(value) >= 6), key=len)[::-1]
        # A short or unsent value may be an ordinary word, and replacing it would change a score.
        self._certain = [value for value in self._all if value in sent and len(value) >= 12]

    def error(self, text: str) -> str:
        return public_url(self._without(self._all, text))

    def answer(self, text: str) -> str:
        return self._without(self._certain, text)

    @staticmethod
    def _without(secrets: list[str], text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "***")
        return text
