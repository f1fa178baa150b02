"""promptfoo's prompts: inline or in files, one or several to a file, text or chat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from regua.common.errors import InputError
from regua.common.values import as_structure, is_chat, strings_in
from regua.files.document import Document
from regua.files.text import read_text
from regua.suite.promptfoo.config import FILE, Config, UnsupportedError, listed
from regua.suite.promptfoo.nunjucks import translated, variables_of

_FILE_NAME = re.compile(r"[^\s{}]+\.(txt|md|j2|json|jsonl|ya?ml|csv|[cm]?js|ts|py)(:\w+)?")


@dataclass(frozen=True)
class Prompt:
    label: str
    body: Any
    """Text, or chat messages."""
    config: dict[str, Any]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset[str]().union(*map(variables_of, strings_in(self.body)))


def read_prompts(config: Config) -> list[Prompt]:
    given = config.data.get("prompts", "{{prompt}}")
    if isinstance(given, dict):
        given = [{"id": path, "label": label} for path, label in given.items()]
    prompts = []
    for number, entry in enumerate(listed(given), start=1):
        block = entry if isinstance(entry, dict) else {"raw": entry}
        try:
            found = list(_bodies(config, block.get("raw") or block.get("id") or ""))
            for name, body in found:
                for text in strings_in(body):
                    translated(text, str)
                label = (
                    (block.get("label") if len(found) == 1 else None) or name or f"prompt{number}"
                )
                prompts.append(Prompt(str(label), body, block.get("config") or {}))
        except UnsupportedError as error:
            place = config.place(entry, config.line_of("prompts", number - 1))
            config.cannot(place, f"prompt {number}", f"{error}, so it is left out")
    return prompts


def _bodies(config: Config, source: Any) -> Iterator[tuple[str | None, Any]]:
    if not isinstance(source, str) or not (source.startswith(FILE) or _FILE_NAME.fullmatch(source)):
        yield None, _chat_or_text(source)
        return
    for path in config.files(source):
        text, suffix = read_text(path), path.suffix.lower()
        if suffix == ".csv":
            raise UnsupportedError(f"{path.name} is a table of prompts; save each as text")
        if suffix in (".txt", ".jsonl"):
            parts = re.split(r"(?m)^\s*---\s*$" if suffix == ".txt" else "\n", text)
            parts = [part.strip() for part in parts if part.strip()]
        else:
            parts = [text]
        for number, part in enumerate(parts, start=1):
            body = config.structure(path) if suffix in (".yaml", ".yml") else part
            body = _chat_or_text(body, must_be_chat=suffix in (".json", ".jsonl"))
            yield path.stem + f"{number}" * (len(parts) > 1), body


def _chat_or_text(body: Any, *, must_be_chat: bool = False) -> Any:
    """It is told before a case's text is put in, so that text can never become messages."""
    if isinstance(body, str) and body.lstrip().startswith("- role:"):
        try:
            body = Document(body, "the prompt").data
        except InputError:
            raise UnsupportedError("it is YAML only once its variables are filled in") from None
    if is_chat(messages := as_structure(body)):
        return messages
    if must_be_chat or not isinstance(body, str) or re.match(r'\s*\[\s*\{\s*"role"', body):
        raise UnsupportedError("it is not plain text, nor a fixed list of chat messages")
    return body
