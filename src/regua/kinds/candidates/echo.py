"""A candidate whose answer is its own prompt: for trying templates and checks with no model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import model_validator

from regua.calls.base import Answer, Send
from regua.common.settings import Text, reported_at
from regua.common.templates import CASE_NAMES, Template
from regua.common.values import digest
from regua.kinds.candidates.base import Case, LiveCandidate, Turn
from regua.kinds.candidates.description import Description


class EchoCandidate(LiveCandidate):
    echo: Text
    """A template, which is also the answer. Use it to try prompts and checks at no cost."""

    acts_here: ClassVar[bool] = False

    def identity(self) -> Any:
        return ["echo", self.echo]

    def fingerprint(self) -> str:
        return digest(self.identity())

    def describe(self) -> Description:
        return Description("echo", None, self.echo, {})

    @property
    def sees_metadata(self) -> bool:
        return "metadata" in self._template.reads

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
