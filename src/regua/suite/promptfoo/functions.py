"""Gathers a config's Python assertions into one file that our python check can call."""

import ast
import textwrap
from pathlib import Path

from regua.common.errors import InputError
from regua.common.usercode import Module
from regua.suite.promptfoo.config import FILE, Config, UnsupportedError

MODULE = "assertions.py"
_HEAD = '''\
"""Python assertions from promptfoo. Each takes (output, context), and context has only vars."""

import functools
import json  # noqa: F401 (an inline assertion may use these two)
import math  # noqa: F401
{imports}

def _assertion(function):
    @functools.wraps(function)
    def check(trial):
        result = function(trial.output, {{"vars": {variables}}})
        if isinstance(result, dict):
            return bool(result.get("pass", result.get("pass_"))), result.get("reason")
        return result

    return check
'''


class Functions:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._bodies: dict[str, str] = {}
        self._imports: set[str] = set()
        self.copies: dict[str, Path] = {}

    def name_of(self, code: str) -> str:
        if code.startswith(FILE):
            body = self._call_of(code.removeprefix(FILE))
        else:
            body = textwrap.dedent(code).strip()
            body = body if "\n" in body or body.startswith("return ") else f"return {body}"
        try:
            # Indenting the text would also change the strings in it that span lines.
            statements = [ast.unparse(statement) for statement in ast.parse(body).body]
        except SyntaxError as error:
            raise UnsupportedError(f"its Python does not parse: {error.msg}") from None
        if not statements:
            raise UnsupportedError("its Python is empty")
        body = textwrap.indent("\n".join(statements), "    ")
        return self._bodies.setdefault(body, f"python_{len(self._bodies) + 1}")

    def source(self, input_name: str | None) -> str | None:
        if not self._bodies:
            return None
        variables = "dict(trial.context or {})" + (
            f" | {{{input_name!r}: trial.input}}" if input_name else ""
        )
        imports = "".join(f"\nimport {name}" for name in sorted(self._imports))
        functions = (
            f"\n\n@_assertion\ndef {name}(output, context):\n{body}\n"
            for body, name in self._bodies.items()
        )
        return _HEAD.format(imports=imports + "\n" * bool(imports), variables=variables) + "".join(
            functions
        )

    def _call_of(self, reference: str) -> str:
        file, _, function = reference.partition(".py")
        path = self._config.folder / f"{file}.py"
        if not path.is_file():
            raise InputError(f'There is no file "{file}.py" in {self._config.folder}.')
        module = (
            path.stem
            if path.stem.isidentifier() and path.name != MODULE
            else f"own_{len(self.copies)}"
        )
        own, *imported = Module(path.parent, path.name).files()
        beside = (one for one in imported if one.is_relative_to(own.parent))
        files = {f"{module}.py": own} | {str(one.relative_to(own.parent)): one for one in beside}
        if MODULE in files or any(self.copies.get(name, one) != one for name, one in files.items()):
            raise UnsupportedError(f"{path.name} needs a file whose name another has")
        self.copies |= files
        self._imports.add(module)
        return f"return {module}.{function.removeprefix(':') or 'get_assert'}(output, context)"
