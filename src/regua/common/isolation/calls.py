"""What a child does for the parent: it calls users' functions, and sends back plain values."""

import dataclasses
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any
from uuid import UUID

from regua.common.errors import suggest
from regua.common.isolation import child
from regua.common.values import SpelledFloat, SpelledInt, from_json, to_json

_ROWS_A_MESSAGE = 500
_AS_THEY_ARE = (str, int, float, bool, bytes, type(None), SpelledFloat, SpelledInt)

_tasks: dict[int, Any] = {}
_rows: Iterator[Any]


@dataclasses.dataclass(frozen=True)
class Unwritable:
    """Stands for an object that cannot leave its process. It is an error only where it is used."""

    kind: str

    def model_dump(self, **_: Any) -> None:
        raise TypeError(f"a {self.kind} cannot be written as JSON")


class EnvironmentProxy:
    """A Python agent's `env`: `env.refund(…)`, `env.call(name, arguments)` and `env.tools`."""

    def __init__(self, number: int, tools: list[Any], parameters: dict[str, list[str]]) -> None:
        self.tools, self._number, self._parameters = tools, number, parameters

    def call(self, name: str, arguments: Any = None) -> Any:
        from regua.common.isolation.parent import call_back

        return child.parent.submit(call_back, self._number, plain(name), plain(arguments)).result()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._parameters:
            raise AttributeError(f'there is no tool "{name}". {suggest(name, self._parameters)}')
        parameters = self._parameters[name]
        return lambda *values, **named: self.call(
            name, dict(zip(parameters[: len(values)], values, strict=True)) | named
        )


def find(name: str) -> None:
    child.function(name)


def answer(name: str, number: int, case: dict[str, Any], *more: Any) -> Any:
    """Gives the parts of a candidate's reply, or a coroutine that gives them."""

    def parts(result: Any) -> Any:
        child.require_no_refusal()
        return parts_of(result)

    async def later(result: Awaitable[Any]) -> Any:
        import asyncio

        _tasks[number] = asyncio.current_task()
        try:
            return parts(await result)
        finally:
            del _tasks[number]

    result = child.function(name)(record("Case", case), *more)
    return later(result) if isinstance(result, Awaitable) else parts(result)


def parts_of(result: Any) -> Any:
    has_parts = isinstance(result, dict) and "output" in result
    return plain(result if has_parts else {"output": result})


def cancel(number: int) -> bool:
    """Whether that call could be asked to stop. Only a coroutine can."""
    if task := _tasks.get(number):
        task.get_loop().call_soon_threadsafe(task.cancel)
    return task is not None


def grade(name: str, trial: dict[str, Any]) -> tuple[Any, str | None]:
    return score_of(_on_trial(name, trial))


def measure(name: str, trial: dict[str, Any]) -> tuple[Any, str | None]:
    return number_of(_on_trial(name, trial))


def score_of(result: Any) -> tuple[Any, str | None]:
    """Gives a check's score, or the text of what it returned instead; and its reason."""
    score, reason = _with_reason(result)
    is_score = isinstance(score, int | float) and 0 <= score <= 1
    return plain(score) if is_score else f"{score!r:.80}", reason


def number_of(result: Any) -> tuple[Any, str | None]:
    number, reason = _with_reason(result)
    return plain(number), reason


def _with_reason(result: Any) -> tuple[Any, str | None]:
    result, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    value = result.item() if hasattr(result, "item") else result  # A NumPy scalar.
    return value, None if reason is None else str(reason)


def _on_trial(name: str, trial: dict[str, Any]) -> Any:
    result = _completed(child.function(name)(record("Trial", trial)))
    child.require_no_refusal()
    return result


def open_rows(name: str, *bounds: Any) -> None:
    global _rows
    rows = _completed(child.function(name)(*bounds))
    if hasattr(rows, "notna"):  # A DataFrame, whose empty cells are of several types.
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    _rows = iter(rows)


def next_rows() -> list[dict[Any, Any] | None]:
    """None stands for what is not a mapping."""
    return [plain(r) if isinstance(r, Mapping) else None for r in islice(_rows, _ROWS_A_MESSAGE)]


def record(name: str, fields: dict[str, Any]) -> Any:
    """A case or a trial. Our own classes would have the child import pydantic and Jinja."""
    return _record_type(name, tuple(fields))(**fields)


def plain(value: Any) -> Any:
    """The value as types that the parent can read without importing users' code."""
    if type(value) in _AS_THEY_ARE or isinstance(value, date | time | Decimal | UUID):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    try:
        return from_json(to_json(value))
    except TypeError:
        return Unwritable(type(value).__name__)


@cache
def _record_type(name: str, fields: tuple[str, ...]) -> type:
    methods: dict[str, Any] = {"values": lambda self: dict(vars(self))}
    methods |= {} if "attachments" in fields else {"attachments": ()}
    return dataclasses.make_dataclass(name, fields, frozen=True, namespace=methods)


def _completed(result: Any) -> Any:
    if not isinstance(result, Coroutine):
        return result
    import asyncio

    return asyncio.run(result)
