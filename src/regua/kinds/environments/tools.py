"""A typed function as a tool: its schema for a model, and the checking of a call's arguments."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, create_model

from regua.common.errors import ToolError
from regua.common.values import from_unambiguous_json, to_json


class Tool:
    """`given` is how many leading parameters are ours to fill: self, or the database."""

    def __init__(self, function: Callable[..., Any], given: int) -> None:
        parameters = list(inspect.signature(function).parameters.values())[given:]
        hints = get_type_hints(function, include_extras=True)
        for parameter in parameters:
            if parameter.name not in hints or parameter.kind in _VARIADIC:
                raise TypeError(f"tool {function.__name__} needs a type for {parameter.name}")
        self.parameters = [parameter.name for parameter in parameters]
        # Numbered, since a parameter may be named like one of pydantic's own attributes.
        fields: dict[str, Any] = {
            f"p{n}": (
                hints[p.name],
                Field(... if p.default is p.empty else p.default, alias=p.name),
            )
            for n, p in enumerate(parameters)
        }
        settings = ConfigDict(extra="forbid", allow_inf_nan=False)
        self._arguments = create_model(function.__name__, __config__=settings, **fields)
        self._description = inspect.getdoc(function) or ""

    def schema(self, name: str) -> dict[str, Any]:
        parameters = self._arguments.model_json_schema()
        described = {"name": name, "description": self._description, "parameters": parameters}
        return {"type": "function", "function": described}

    def read(self, arguments: Any) -> dict[str, Any]:
        """From JSON text or a mapping. Raises ToolError, in words meant for the agent."""
        try:
            text = (arguments or "{}") if isinstance(arguments, str | None) else to_json(arguments)
            values = self._arguments.model_validate(from_unambiguous_json(text))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"the arguments are wrong. {'; '.join(problems)}") from None
        except (ValueError, TypeError, RecursionError):
            raise ToolError("the arguments are not a JSON object") from None
        return {name: getattr(values, f"p{n}") for n, name in enumerate(self.parameters)}


_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@cache
def tool_of(function: Callable[..., Any], given: int) -> Tool:
    return Tool(function, given)
