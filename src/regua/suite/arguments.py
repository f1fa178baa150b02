"""A suite that is made of the arguments of `regua.evaluate`, and has no file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from regua.common import clock
from regua.common.errors import InputError
from regua.kinds.candidates.callable import CallableCandidate
from regua.kinds.checks.code import CallableCheck
from regua.kinds.metrics.numbers import CallableMetric
from regua.suite.loader import explained
from regua.suite.model import Suite


def suite_of(
    folder: Path, source: dict[str, Any], candidates: Any, checks: Any, settings: dict[str, Any]
) -> Suite:
    """Its cases are in `folder`, and other paths start at the working folder, as in any Python."""
    for what, given in (("candidates", candidates), ("checks", checks)):
        if not (isinstance(given, Mapping) and given and all(isinstance(n, str) for n in given)):
            raise InputError(f'Give {what} as a dict of one or more by name, such as {{"a": …}}.')
    blocks = {
        "candidates": {name: _candidate(given) for name, given in candidates.items()},
        "checks": {name: _check(given) for name, given in checks.items()},
        "metrics": {name: _check(given) for name, given in settings.pop("metrics").items()},
    }
    context = {"folder": Path.cwd()}
    called: dict[str, dict[str, Any]] = {what: {} for what in blocks}
    for what, key, kind, stand_in in (
        ("candidates", "python", CallableCandidate, {"echo": "{{ input }}"}),
        ("checks", "function", CallableCheck, {"type": "todo", "reason": "a callable"}),
        ("metrics", "function", CallableMetric, {"type": "expr", "value": "0"}),
    ):
        for name, block in blocks[what].items():
            if isinstance(block, dict) and callable(block.get(key)):
                with _explaining({what: {name: block}}, what, name):
                    called[what][name] = kind.model_validate(block, context=context)
                blocks[what][name] = dict(stand_in)
    usual = {"start": clock.today(), "heldout": 0, "dedupe": "exact", "require": []}
    data = usual | {"sources": [source], **blocks} | settings
    with _explaining(data):
        suite = Suite.model_validate(data, context=context)
    return suite.moved_to(folder).changed(
        sources=suite.sources[:1],
        candidates=suite.candidates | called["candidates"],
        checks=suite.checks | called["checks"],
        metrics=suite.metrics | called["metrics"],
    )


def _candidate(given: Any) -> Any:
    if isinstance(given, str):
        return {"model": given}
    return {"python": given} if callable(given) else _copied(given)


def _check(given: Any) -> Any:
    block = {"function": given} if callable(given) else _copied(given)
    has_function = isinstance(block, dict) and "function" in block
    return {"type": "python"} | block if has_function else block


def _copied(block: Any) -> Any:
    return dict(block) if isinstance(block, Mapping) else block


@contextmanager
def _explaining(data: Any, *within: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        path, message = explained(error.errors()[0])
        keys = []
        for step in (*within, *path):
            if isinstance(data, dict) and step in data:
                data = data[step]
                keys.append(str(step))
        raise InputError(f"{'.'.join(keys)}: {message}" if keys else message) from None
