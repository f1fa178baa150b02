"""A service that is asked over HTTP."""

import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, ClassVar, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import model_validator

from regua.calls.base import Answer, CallError, Send, TransientError
from regua.calls.failures import error_for_status, never_connected, require_unbroken
from regua.calls.ordering import key_order
from regua.common import secrets
from regua.common.errors import InputError, describe
from regua.common.settings import Text, reported_at
from regua.common.templates import CASE_NAMES, Template
from regua.common.values import (
    as_chat,
    as_structure,
    digest,
    from_json,
    map_strings,
    strings_in,
    to_json,
)
from regua.files.rows import dig
from regua.kinds.candidates.base import Case, Turn
from regua.kinds.candidates.description import Description
from regua.kinds.candidates.opaque import OpaqueCandidate
from regua.kinds.candidates.paths import Found, in_document, in_stream, last_at, require_an_answer
from regua.kinds.candidates.reply import PARTS, to_answer
from regua.kinds.candidates.streams import Body, Event, events_of

MAX_REPLY_BYTES = 16 << 20
_UNREADABLE = "its replies cannot be read. Check output and its other paths"
_NAMES = CASE_NAMES | {"attachments", "messages", "trial_id", "_environment"}


class HttpCandidate(OpaqueCandidate):
    """A candidate that answers each case at a URL."""

    http: Text
    """The URL, which may be a template. Redirects are not followed."""
    method: Literal["GET", "POST", "PUT"] = "POST"
    """The HTTP method."""
    headers: dict[Text, Text] = {}
    """The request's headers."""
    body: Any = None
    """The JSON body, whose strings are templates. By default it is the case."""
    safe_to_replay: bool = False
    """Confirms that real customers' requests may be sent to this URL again. A suite with a schedule
    needs it."""
    # Dotted paths into the JSON reply. With none, the whole reply is the output.
    output: Text | None = None
    """The dotted path of the answer in the reply, or in one chunk of a stream. By default, the
    whole reply is the answer."""
    context: Text | None = None
    """The path of what the app retrieved."""
    transcript: Text | None = None
    """The path of the app's messages and tool calls."""
    outcome: Text | None = None
    """The path of the state that the app left behind."""
    usage: Text | None = None
    """The path of a mapping with `input_tokens`, `output_tokens` or `cost_usd`."""

    acts_here: ClassVar[bool] = False

    def address(self) -> Any:
        return secrets.public_url(secrets.expand_public(self.http))

    def identity(self) -> Any:
        return [
            self.method,
            secrets.expand_public(self.http),
            secrets.expand_public({name.lower(): value for name, value in self.headers.items()}),
            secrets.expand_public(self.body),
            self._paths,
            self.resolved_version(),
            *key_order(self.body),
        ]

    def fingerprint(self) -> str:
        return digest(self.identity())

    def describe(self) -> Description:
        return self._described("http", self._shown_settings("version"))

    def prepare(self) -> None:
        super().prepare()
        address = urlsplit(secrets.expand(self.http))
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError(f"{secrets.public_url(self.http)} is not an http:// or https:// URL.")
        if "{" in address.netloc:
            raise InputError("A case cannot choose the host: put {{ }} in the path or the query.")
        _ = self._environment

    def schedule_problem(self, has_budget: bool) -> str | None:
        if not self.safe_to_replay:
            return (
                "a schedule will send it real customers' requests again. If that cannot refund, "
                "email or charge anyone, say safe_to_replay: true"
            )
        return None if has_budget else "it calls a URL, so set budget: {calls: …} or {usd: …}"

    @property
    def may_report_cost(self) -> bool:
        return bool(self.usage)

    def secrets(self) -> list[str]:
        return list(secrets.credentials_in([self.http, self.headers, self.body]))

    @property
    def sees_metadata(self) -> bool:
        return "metadata" in self._reads

    @property
    def sees_attachments(self) -> bool:
        return "attachments" in self._reads

    def request(self, case: Case) -> Any:
        """The parts of the case that are sent. Rendering them here would hash the secrets too."""
        sent = self._reads | ({"input"} if "messages" in self._reads else set())
        return {name: value for name, value in case.values().items() if name in sent}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        import aiohttp  # It takes a fifth of a second, and most commands never call out.

        headers = {name: secrets.expand(value) for name, value in self.headers.items()}
        if self._body and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/json"
        key = ", ".join(name for name in self._environment if secrets.is_secret(name))

        async def send(request: Any) -> Answer:
            url, body = self._render(request)
            is_turned_away, received, began = False, Body(), time.perf_counter()
            try:
                # A redirect would carry the headers to another host, or turn a POST into a GET.
                async with session.request(
                    self.method, url, data=body, allow_redirects=False
                ) as reply:
                    is_turned_away = reply.status >= 300
                    async for piece in reply.content.iter_any():
                        received.add(piece, 1000 * (time.perf_counter() - began))
                        if received.has_ended:
                            break
                        if len(received.data) > MAX_REPLY_BYTES:
                            problem = f"the reply is over {MAX_REPLY_BYTES >> 20} MB"
                            raise CallError(problem, may_be_billed=not is_turned_away)
            except (aiohttp.ClientError, OSError) as error:
                is_free = is_turned_away or never_connected(error)
                raise TransientError(describe(error), may_be_billed=not is_free) from None
            try:
                text = received.data.decode(reply.charset or "utf-8-sig", "replace")
            except LookupError:
                text = received.data.decode("utf-8-sig", "replace")
            if is_turned_away:
                raise error_for_status(reply.status, text, reply.headers, key or "its headers")
            try:
                events = events_of(received, text, reply.headers)
                return self._of_document(text) if events is None else self._of_stream(events, text)
            except CallError as error:
                error.advice = error.advice or _UNREADABLE
                raise

        async with aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(limit=0),
            # Ahead of the call's own timeout, which would take the request as sent.
            timeout=aiohttp.ClientTimeout(connect=0.9 * self.timeout),
            cookie_jar=aiohttp.DummyCookieJar(),  # A cookie would link one case to the next.
        ) as session:
            yield self.watching(send)

    def _render(self, request: dict[str, Any] | Turn) -> tuple[str, bytes | None]:
        if isinstance(request, Turn):
            request = request.case.values() | {
                "messages": request.messages,
                "trial_id": request.trial_id,
            }
        elif self._reads & {"messages", "trial_id"}:
            request = request | {
                "messages": as_chat(request.get("input")),
                "trial_id": uuid.uuid4().hex,
            }
        values = {"attachments": [], **request, "_environment": self._environment}
        try:
            body = to_json(self._body.render(values)).encode() if self._body else None
            return self._url.render(values), body
        except Exception as error:
            raise CallError(f"the request's template failed: {describe(error)}") from None

    def _of_document(self, text: str) -> Answer:
        if not self.output:
            require_an_answer(None if text.strip() == "null" else as_structure(text))
        if not self._paths:
            return to_answer({"output": text}, self.price)
        try:
            reply = from_json(text)
        except (ValueError, RecursionError):
            raise CallError(f"the reply is not JSON: {text}", may_be_billed=True) from None
        parts = {part: dig(reply, path) for part, path in self._paths.items()}
        if not self.output:
            return to_answer({"output": text} | parts, self.price)
        return self._answer(in_document(reply, self.output), parts, text)

    def _of_stream(self, events: list[Event], text: str) -> Answer:
        if not self.output:
            problem = f"the reply is a stream, so set output to the path of its text: {text}"
            raise CallError(problem, may_be_billed=True)
        parts = {part: last_at(events, path) for part, path in self._paths.items()}
        return self._answer(in_stream(events, self.output), parts, text)

    def _answer(self, found: Found, parts: dict[str, Any], text: str) -> Answer:
        require_unbroken(found.finish_reason)
        lack = "" if found.is_a_reply else f'the reply has nothing at "{self.output}": {text}'
        answer = to_answer(parts | {"output": None if lack else found.reply}, self.price, lack)
        answer.finish_reason, answer.first_chunk_ms = found.finish_reason, found.first_chunk_ms
        return answer

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {part: path for part in PARTS if (path := getattr(self, part))}

    @cached_property
    def _environment(self) -> dict[str, str]:
        texts = strings_in([self.http, self.headers, self.body])
        names = (name for text in texts for name in secrets.REFERENCE.findall(text))
        return {name: secrets.lookup(name) for name in names}

    @cached_property
    def _url(self) -> Template:
        return Template(_with_variables(self.http, "safe"), _NAMES, escape=_percent_encode)

    @cached_property
    def _body(self) -> Template | None:
        if self.body is None and self.method == "GET":
            return None
        default = {name: f"{{{{ {name} }}}}" for name in sorted(CASE_NAMES)}
        body = default if self.body is None else _with_variables(self.body, "string")
        return Template(body, _NAMES, typed=True)

    @cached_property
    def _reads(self) -> frozenset[str]:
        return self._url.reads | (self._body.reads if self._body else frozenset())

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("http"):
            _ = self._url
        with reported_at("body"):
            if not self._reads & (CASE_NAMES | {"attachments", "messages"}):
                raise ValueError("nothing of the case is sent; use {{ input }} in the body or URL")
        with reported_at("headers"):
            if any(re.search(r"\{\{|[\r\n]", value) for value in self.headers.values()):
                raise ValueError("a header is one line, and takes ${NAME} but not {{ }}")
        return self


def _percent_encode(text: str) -> str:
    return quote(text, safe="")


def _with_variables(source: Any, jinja_filter: str) -> Any:
    """Turns ${NAME} into a template's value, so that neither it nor a case is expanded twice."""
    value = rf'{{{{ _environment["\1"] | {jinja_filter} }}}}'
    return map_strings(source, lambda text: secrets.REFERENCE.sub(value, text))
