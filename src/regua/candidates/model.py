"""A language model with a prompt."""

from functools import cached_property
from typing import Any, Self

from pydantic import field_validator, model_validator

from regua.candidates.base import Case
from regua.candidates.llm import LanguageModel
from regua.files.text import read_text
from regua.settings import ExistingFile, Text, reported_at
from regua.templates import CASE_NAMES, Template
from regua.values import digest, is_chat

_WHOLE_INPUT = "{{input}}"


class ModelCandidate(LanguageModel):
    prompt: Text | None = None
    prompt_file: ExistingFile | None = None
    messages: list[dict[str, Any]] | None = None

    def fingerprint(self) -> str:
        return digest(self.identity(), self._source)

    def request(self, case: Case) -> Any:
        sent: list[dict[str, Any]] = []
        for message, is_input in zip(
            self._template.render(case.values()), self._is_input, strict=True
        ):
            # A conversation takes the place of a user message that is nothing but {{ input }}.
            sent += case.input if is_input and is_chat(case.input) else [message]
        return sent

    @cached_property
    def _source(self) -> list[dict[str, Any]]:
        prompt = read_text(self.prompt_file).removesuffix("\n") if self.prompt_file else self.prompt
        return self.messages or [{"role": "user", "content": prompt or _WHOLE_INPUT}]

    @cached_property
    def _template(self) -> Template:
        return Template(self._source, CASE_NAMES)

    @cached_property
    def _is_input(self) -> list[bool]:
        return [
            message["role"] == "user" and "".join(str(message["content"]).split()) == _WHOLE_INPUT
            for message in self._source
        ]

    @field_validator("messages")
    @classmethod
    def _are_messages(cls, messages: list[dict[str, Any]] | None) -> Any:
        if messages is not None and not (
            is_chat(messages) and all("content" in m for m in messages)
        ):
            raise ValueError("each message needs a role and a content")
        return messages

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        given = [key for key in ("prompt", "prompt_file", "messages") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} cannot both be set")
        with reported_at(*given):
            if not self._template.reads:
                raise ValueError("every case would get the same prompt; put {{ input }} in it")
        return self
