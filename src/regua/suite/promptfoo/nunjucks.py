"""promptfoo's templates, which are Nunjucks, as ours."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateError, meta

from regua.common.templates import Template
from regua.suite.promptfoo.config import UnsupportedError

_JINJA = Environment(keep_trailing_newline=True)
_WORDS = {"null": "none", "elseif": "elif"}
_FILTERS = {"dump": "tojson", "safe": "string"}


@lru_cache(4096)
def variables_of(text: str) -> frozenset[str]:
    try:
        return frozenset(meta.find_undeclared_variables(_JINJA.parse(_rewritten(text, str))))
    except TemplateError as error:
        raise UnsupportedError(f"its template has no Jinja equivalent: {error}") from None


def translated(text: str, rename: Callable[[str], str]) -> str:
    variables = variables_of(text)
    if "env" in variables:
        raise UnsupportedError("it reads env, which a case's text must never hold")
    return _rewritten(text, lambda name: rename(name) if name in variables else name)


def rendered(text: str, variables: dict[str, Any]) -> str:
    """As in promptfoo, a variable that is not there is empty."""
    if "{" not in text:
        return text
    try:
        values = dict.fromkeys(variables_of(text), "") | variables
        return str(_template(text).render(values))
    except UnsupportedError:
        raise
    except Exception as error:
        raise UnsupportedError(f"its template fails: {error}") from None


def literal(text: str) -> str:
    """Text that our templates leave as it is."""
    return re.sub(r"\{[{%#]+", lambda opening: f'{{{{ "{opening[0]}" | safe }}}}', text)


@lru_cache(4096)
def _template(text: str) -> Template:
    return Template(translated(text, str), variables_of(text))


def _rewritten(text: str, rename: Callable[[str], str]) -> str:
    pieces, before = [], ""
    for _, kind, token in _JINJA.lex(text):
        if kind == "name" and before == "|":
            pieces.append(_FILTERS.get(token, token))
        elif kind == "name" and before != ".":
            pieces.append(_WORDS.get(token) or rename(token))
        else:
            pieces.append(token)
        before = before if kind == "whitespace" else token
    # In JavaScript a list has a length of its own.
    return re.sub(r"(\{[{%][^}]*?\w)\.length\b", r"\1 | length", "".join(pieces))
