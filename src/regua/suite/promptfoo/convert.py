"""Puts a config's prompts, providers and tests together as a suite's settings and cases."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regua.common import clock
from regua.common.values import as_input, as_text, is_blank, map_strings, to_json
from regua.kinds.checks.per_case import unused
from regua.kinds.sources.base import Fields
from regua.suite.promptfoo.assertions import Assertions, name_for
from regua.suite.promptfoo.config import Config, UnsupportedError
from regua.suite.promptfoo.functions import MODULE
from regua.suite.promptfoo.nunjucks import translated
from regua.suite.promptfoo.prompts import Prompt, read_prompts
from regua.suite.promptfoo.providers import provider_entries, read_provider
from regua.suite.promptfoo.tests import Test, read_tests

_PER_CASE = ("description", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios")
_HARMLESS = """env evaluateOptions outputPath tags metadata sharing tracing writeLatestResults
    commandLineOptions $schema assertionTemplates basePath"""
_LEFT_OUT = ("derivedMetrics", "extensions", "nunjucksFilters", "redteam")
_AFFIXES = ("prefix", "suffix")


@dataclass(frozen=True)
class Converted:
    settings: dict[str, Any]
    cases: list[dict[str, Any]]
    files: dict[str, str | Path]


def convert(config: Config) -> Converted:
    # Other keys are often only there to be referred to, as an anchor or a $ref.
    for key in config.data.keys() - {*_PER_CASE, *_HARMLESS.split()}:
        if key in _LEFT_OUT:
            config.cannot(config.line_of(key), key, "it is left out")
        else:
            config.refuse_near_miss(str(key), _PER_CASE)
    prompts = read_prompts(config)
    read = frozenset[str]().union(*(prompt.variables for prompt in prompts))
    tests, assertions = read_tests(config, read), Assertions(config)
    affixes = {
        name: unused(name, read) for name in _AFFIXES if any(t.options.get(name) for t in tests)
    }
    main = _input_variable(tests, read)
    cases = [
        _case(config, test, main, read, affixes) | {"checks": assertions.of_test(test)}
        for test in tests
    ]
    if unchecked := sum(not case["checks"] for case in cases):
        config.notes[
            f"{unchecked:,} tests have no assertion. They count as skipped, not as passed."
        ] = None
    shared = _lift_shared_checks(cases)
    candidates = _candidates(config, prompts, main, affixes)
    metadata = list(dict.fromkeys(_column(name) for test in tests for name in test.metadata))
    options = config.data.get("evaluateOptions") or {}
    settings = {
        "description": config.data.get("description"),
        "start": clock.today().isoformat(),
        "sources": [
            {"curated": True, "split": "dev"} | ({"metadata": metadata} if metadata else {})
        ],
        "dedupe": "exact",
        "trials": options.get("repeat"),
        "candidates": candidates,
        "baseline": next(iter(candidates)) if len(candidates) > 1 else None,
        "checks": shared,
        "case_checks": assertions.case_checks,
    }
    files: dict[str, str | Path] = dict(assertions.functions.copies)
    if source := assertions.functions.source(main):
        files[MODULE] = source
    kept = [
        {key: value for key, value in case.items() if value not in (None, {})} for case in cases
    ]
    return Converted({key: value for key, value in settings.items() if value}, kept, files)


def _input_variable(tests: list[Test], read: frozenset[str]) -> str | None:
    """The one that is most like what a user typed: always plain text, and the most varied."""

    def is_text(value: Any) -> bool:
        return isinstance(value, str) and not is_blank(value) and as_input(value) is value

    usable = [
        name for name in sorted(read) if all(is_text(test.variables.get(name)) for test in tests)
    ]
    return max(
        usable,
        key=lambda name: sum(map(len, {test.variables[name] for test in tests})),
        default=None,
    )


def _case(
    config: Config, test: Test, main: str | None, read: frozenset[str], affixes: dict[str, str]
) -> dict[str, Any]:
    for name in sorted(read - test.variables.keys()):
        config.notes[f"Some tests lack {name}, which a prompt reads. It is empty in them."] = None
    context = dict.fromkeys(sorted(read), "") | test.variables
    context |= {own: test.options.get(name) or "" for name, own in affixes.items()}
    summary = "\n".join(f"{name}: {as_text(value)}" for name, value in test.variables.items())
    input = context.pop(main) if main else summary or test.name
    metadata = {_column(name): as_text(value) for name, value in test.metadata.items()}
    return {"description": test.description, "input": input, "context": context} | metadata


def _column(name: str) -> str:
    return unused(name_for(name).replace(".", "_"), {*Fields.model_fields, "description"})


def _lift_shared_checks(cases: list[dict[str, Any]]) -> dict[str, Any]:
    """A check that every case has alike is easier to read, and to edit, as the suite's."""
    shared = {
        name: check
        for name, check in cases[0]["checks"].items()
        if '"use":' not in to_json(check)
        and all(case["checks"].get(name) == check for case in cases)
    }
    for case in cases:
        case["checks"] = {
            name: check for name, check in case["checks"].items() if name not in shared
        }
    return shared


def _candidates(
    config: Config, prompts: list[Prompt], main: str | None, affixes: dict[str, str]
) -> dict[str, Any]:
    options, candidates = config.data.get("evaluateOptions") or {}, dict[str, Any]()
    pace = {
        "concurrency": options.get("maxConcurrency"),
        "timeout": (options.get("timeoutMs") or 0) / 1000,
    }
    pace["rpm"] = 60_000 / options["delay"] if options.get("delay") else None
    for number, entry in enumerate(provider_entries(config), start=1):
        for prompt in prompts:
            try:
                provider = read_provider(config, entry, prompt.config)
                body = _body(prompt, main, affixes)
            except UnsupportedError as error:
                place = config.place(entry, config.line_of("providers", number - 1))
                config.cannot(place, f"provider {number}", f"{error}; it is left out")
                continue
            labels = [provider.label, *([prompt.label] if len(prompts) > 1 else [])]
            name = unused("/".join(name_for(str(label)) for label in labels), candidates)
            if provider.settings is None:
                candidates[name] = {"echo": as_text(body)}
            else:
                own = {"prompt" if isinstance(body, str) else "messages": body}
                candidates[name] = provider.settings | own | {k: v for k, v in pace.items() if v}
    return candidates


def _body(prompt: Prompt, main: str | None, affixes: dict[str, str]) -> Any:
    def rename(name: str) -> str:
        return "input" if name == main else f"context.{name}"

    body = map_strings(prompt.body, lambda text: translated(text, rename))
    if affixes and not isinstance(body, str):
        raise UnsupportedError("a prefix or suffix cannot be put on chat messages")
    before, after = (f"{{{{ context.{affixes[n]} }}}}" if n in affixes else "" for n in _AFFIXES)
    if not isinstance(body, str):
        return body
    # A model candidate must read its case, although promptfoo's prompt need not.
    return before + body + after + ("" if prompt.variables or affixes else "{{ input[:0] }}")
