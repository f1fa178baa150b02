"""The description of each key of suite.yaml, which is the docstring under its field.

Pydantic can read those itself, but would parse the source at every start of every command.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise

from regua.common.settings import Settings


def descriptions(block: type[Settings]) -> dict[str, str]:
    """By key. A field that is declared again keeps its parent's, unless it has its own."""
    found = {}
    for kind in reversed(block.__mro__):
        if issubclass(kind, Settings):
            found |= _declared(kind)
    return {field.alias or name: found[name] for name, field in block.model_fields.items()}


@cache
def _declared(kind: type[Settings]) -> dict[str, str]:
    [definition] = ast.parse(inspect.getsource(kind)).body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
