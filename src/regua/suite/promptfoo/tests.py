"""Every test of a config: from wherever it is written, with its defaults, and multiplied out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from regua.common.errors import InputError
from regua.common.values import map_strings
from regua.files.document import Placed
from regua.files.reader import require_files
from regua.files.rows import Reject
from regua.suite.promptfoo.config import Config, UnsupportedError, listed
from regua.suite.promptfoo.sheets import TestRows, test_of_row

MAX_TESTS = 200_000
_BEYOND_US = ("provider", "providers", "prompts", "providerOutput", "assertScoringFunction")
_KEYS = ("description", "vars", "assert", "threshold", "metadata", "options", *_BEYOND_US)


@dataclass(frozen=True)
class Test:
    """One promptfoo test, which becomes one case."""

    place: str
    name: str
    description: str | None
    variables: dict[str, Any]
    assertions: list[Any]
    threshold: float | None
    options: dict[str, Any]
    metadata: dict[str, Any]
    beyond_us: list[str]
    """What it has that cannot be carried over, and that would change its verdict."""


def read_tests(config: Config, read: frozenset[str]) -> list[Test]:
    """`read` are the variables that the prompts read."""
    default = config.loaded(config.data.get("defaultTest")) or {}
    config.require_known(default, "defaultTest", _KEYS)
    layered = [[test] for test in _written(config, config.data.get("tests"), read)]
    for scenario in _blocks(config, config.data.get("scenarios")):
        config.require_known(scenario, "a scenario", ("description", "config", "tests"))
        settings, own = (
            list(_written(config, scenario.get(key), read)) or [{}] for key in ("config", "tests")
        )
        layered += map(list, product(settings, own))
    tests: list[Test] = []
    for number, layers in enumerate(layered or [[{}]], start=1):
        tests += _multiplied(config, number, [default, *layers], MAX_TESTS - len(tests))
    return tests


def _blocks(config: Config, given: Any) -> list[Any]:
    return [block for entry in listed(given) for block in listed(config.loaded(entry))]


def _written(config: Config, given: Any, read: frozenset[str]) -> Iterator[dict[str, Any]]:
    for entry in listed(given):
        source = entry.get("path") if isinstance(entry, dict) and "path" in entry else entry
        if not isinstance(source, str):
            config.require_known(entry, "a test", _KEYS)
            yield entry
            continue
        try:
            paths = config.files(source)
        except UnsupportedError as error:
            # A case that is skipped, so that no run looks whole without those tests.
            yield Placed(
                config.place(entry, config.line_of("tests")), vars={}, missing=f"tests: {error}"
            )
            continue
        for path in paths:
            if path.suffix.lower() in (".yaml", ".yml", ".json"):
                for block in _flat(config.structure(path)):
                    yield from _written(config, _as_test(block), read)
                continue
            [file] = require_files(str(path), config.folder)
            for row in file.rows(TestRows(read)):
                place = f"{path.name}:{row.place}"
                if isinstance(row, Reject):
                    raise InputError(f"{place}: {row.reason}.")
                block = Placed(place, **row.values)
                yield from _written(
                    config, _as_test(block) if file.has_types else test_of_row(block, place), read
                )


def _flat(value: Any) -> list[Any]:
    return (
        [leaf for item in value for leaf in _flat(item)]
        if isinstance(value, list)
        else listed(value)
    )


def _as_test(block: Any) -> Any:
    """In a file, a mapping with none of a test's keys is just its variables."""
    is_bare = isinstance(block, Placed) and not block.keys() & {"vars", "assert", "asserts"}
    return Placed(block.place, vars=dict(block)) if is_bare else block


def _multiplied(config: Config, number: int, layers: list[Any], room: int) -> Iterator[Test]:
    def merged(key: str) -> dict[str, Any]:
        blocks = (block for layer in layers for block in _blocks(config, layer.get(key)))
        return {str(name): value for block in blocks for name, value in block.items()}

    def last(key: str) -> Any:
        return next((layer[key] for layer in layers[::-1] if layer.get(key) is not None), None)

    options, beyond_us = merged("options"), [key for key in _BEYOND_US if last(key) is not None]
    beyond_us += [f"options.{key}" for key in ("repeat", "storeOutputAs") if options.get(key)]
    beyond_us += listed(last("missing"))
    choices: dict[str, list[Any]] = {}
    for name, value in merged("vars").items():
        is_many = isinstance(value, list) and value and isinstance(value[0], str)
        values = value if is_many and not options.get("disableVarExpansion") else [value]
        try:
            choices[name] = [
                map_strings(config.loaded(one), lambda t: t.removesuffix("\n")) for one in values
            ]
        except UnsupportedError as error:
            choices[name] = [value]
            beyond_us.append(f"the variable {name}: {error}")
    place = config.place(layers[-1])
    if math.prod(map(len, choices.values())) > room:
        raise InputError(f"{place}: the tests multiply to over {MAX_TESTS:,}.")
    own = layers[1:] if options.get("disableDefaultAsserts") else layers
    assertions = [one for layer in own for one in _flat(_blocks(config, layer.get("assert")))]
    description = last("description")
    name = f"test {number}" + (f" ({description})" if description else "")
    for values in product(*choices.values()):
        variables = dict(zip(choices, values, strict=True))
        yield Test(
            place,
            name,
            description,
            variables,
            assertions,
            last("threshold"),
            options,
            merged("metadata"),
            beyond_us,
        )
