"""A candidate whose answer is its own prompt: for trying templates and checks with no model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import model_validator

from regua.candidates.base import Answer, Case, LiveCandidate, Send, Turn
from regua.settings import Text, reported_at
from regua.templates import CASE_NAMES, Template
from regua.values import digest


class EchoCandidate(LiveCandidate):
    echo: Text

    acts_here: ClassVar[bool] = False

    def identity(self) -> Any:
        return ["echo", self.echo]

    def fingerprint(self) -> str:
        return digest(self.identity())

    def request(self, case: Case) -> Any:
        return self._template.render(case.values())

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        async def send(request: Any) -> Answer:
            text = self.request(request.case) if isinstance(request, Turn) else request
            return Answer(text, finish_reason="stop", cost_usd=0.0)

        yield send

    @cached_property
    def _template(self) -> Template:
        return Template(self.echo, CASE_NAMES)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        with reported_at("echo"):
            _ = self._template
        return self
