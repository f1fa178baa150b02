"""Warns of a prompt that would send a conversation to its model as one string of JSON."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from regua.common.values import as_input, as_structure, as_text, from_json, is_chat, strings_in
from regua.kinds.candidates.base import Case
from regua.kinds.candidates.model import ModelCandidate
from regua.store.selection import Selection
from regua.store.store import Store
from regua.suite.model import Suite

_TRIED = 20
_ADVICE = """\
Some inputs of {suite} are conversations, and the prompt of {names} sends each as one string of \
JSON. To send its turns, give {{{{ input }}}} a message of its own, in place of prompt:
  messages:
    - {{role: system, content: "Your instructions."}}
    - {{role: user, content: "{{{{ input }}}}"}}"""


def conversation_warning(suite: Suite, cases: Iterable[Case]) -> str | None:
    models = {name: c for name, c in suite.candidates.items() if isinstance(c, ModelCandidate)}
    chats = [case for case in cases if is_chat(case.input)] if models else []
    names = [name for name, model in models.items() if any(_is_quoted(model, c) for c in chats)]
    return _ADVICE.format(suite=suite.name, names=" and ".join(names)) if names else None


def some_conversations(store: Store, texts: Selection) -> Iterator[Case]:
    query = f"""SELECT input, context, metadata FROM texts
                WHERE starts_with(input, '[{{') AND contains(input, '"role"') LIMIT {_TRIED}"""
    with store.sql(texts=texts) as database:
        rows: list[Any] = database.sql(query).fetchall()
    for input, context, metadata in rows:
        yield Case(as_input(input), as_structure(context), from_json(metadata))


def _is_quoted(model: ModelCandidate, case: Case) -> bool:
    # A run reports a prompt that cannot be filled in.
    with suppress(TemplateError, TypeError, ValueError, ArithmeticError, LookupError):
        return any(as_text(case.input) in text for text in strings_in(model.request(case)))
    return False
