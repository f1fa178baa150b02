"""Who may use the app, and the name that their reviews are signed with."""

import hmac
import ipaddress
import os
import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import Request, abort, session

from regua.common.errors import InputError

TOKEN = "REGUA_VIEW_TOKEN"
MAX_NAME_CHARS = 100
_SHORTEST_TOKEN = 16

HEADERS = {
    # The charts' SVG has style attributes. No inline script runs, and nothing loads from outside.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    """Decides whether a request is let in, and whose it is."""

    token: str | None = field(default=None, repr=False)
    user_header: str | None = None

    def refuse_strangers(self, request: Request) -> None:
        """Another site's page must not read through a name rebound to us, nor post to us."""
        if not self.token and not is_loopback(re.sub(r":\d+$", "", request.host)):
            abort(403, f"Open Regua as localhost or 127.0.0.1. For any other name, set {TOKEN}.")
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        # A proxy may rewrite Host, so the browser's own word that it is our page is taken first.
        if site == "same-origin":
            return
        is_foreign = origin is not None and _host_of(origin) != request.host.lower()
        if is_foreign or (request.method == "POST" and site not in (None, "none")):
            abort(403, "This request came from another site, so it was refused.")

    def cookie_key(self) -> bytes:
        """It comes from the token, so sign-ins outlive a restart, and a new token ends them all."""
        return hmac.digest((self.token or secrets.token_hex()).encode(), b"cookies", "sha256")

    def is_token(self, offered: str) -> bool:
        return bool(self.token) and hmac.compare_digest(
            offered.encode(errors="replace"), (self.token or "").encode(errors="replace")
        )

    def visitor(self, request: Request) -> str | None:
        """Their name; empty for whoever started the app; None if they have yet to sign in."""
        if not self.token:
            return ""
        has_token = self.is_token(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not self.user_header:
            return session.get("name") or ("" if has_token else None)
        # A header's bytes reach us as Latin-1, and proxies send UTF-8.
        raw = request.headers.get(self.user_header, "")
        name = as_name(raw.encode("latin-1", "replace").decode(errors="replace"))
        if not (has_token and name):
            abort(401, f"Come through the proxy. It must send the token, and {self.user_header}.")
        return name


def access_for(host: str, user_header: str | None) -> Access:
    token = os.environ.get(TOKEN) or None
    if token is None and (user_header or not is_loopback(host)):
        cause = "--user-header" if user_header else f"--host {host}"
        raise InputError(f"{cause} needs a token. Set {TOKEN}, such as to: openssl rand -hex 24")
    if token and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{TOKEN} could be guessed. Give it {_SHORTEST_TOKEN} characters or more.")
    return Access(token, user_header)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def as_name(text: str) -> str | None:
    name = " ".join(text.split())
    return name if 0 < len(name) <= MAX_NAME_CHARS and name.isprintable() else None


def _host_of(origin: str) -> str:
    try:
        return urlsplit(origin).netloc.lower()
    except ValueError:
        return ""
