"""A test's assertions, as the settings of our own checks."""

import csv
import re
from collections import defaultdict
from typing import Any

import jsonschema
import regex

from regua.common.errors import InputError
from regua.common.values import as_text, to_json
from regua.files.document import Document
from regua.kinds.checks.per_case import unused
from regua.suite.promptfoo.config import Config, UnsupportedError, listed
from regua.suite.promptfoo.functions import MODULE, Functions
from regua.suite.promptfoo.nunjucks import literal, rendered
from regua.suite.promptfoo.providers import read_provider
from regua.suite.promptfoo.regexes import from_javascript
from regua.suite.promptfoo.tests import Test

Settings = dict[str, Any]
_KEYS = ("type", "value", "threshold", "weight", "metric", "transform", "provider", "rubricPrompt")
_MORE_KEYS = ("config", "normalizeUnicode", "assert", "contextTransform", "description")
_GRADERS = {"text": "openai:gpt-4o", "embedding": "openai:embedding:text-embedding-3-large"}
_FACTUAL = (
    "The answer does not disagree with the reference. It may say more, or less, or differ in ways "
    "that do not matter to the facts."
)
_SCHEMA_WORDS = """$schema $id $defs $comment definitions title description default examples then
    else deprecated readOnly writeOnly nullable dependencies additionalItems"""
_ABOVE_ZERO = 1e-9


class Assertions:
    """Translates promptfoo's assertions into checks."""

    def __init__(self, config: Config) -> None:
        self._config, self.functions = config, Functions(config)
        self.case_checks: dict[str, Settings] = {}

    def of_test(self, test: Test) -> dict[str, Settings]:
        """By name: an assertion's metric, or else its type."""
        made = [self._check(test, assertion) for assertion in test.assertions]
        named: dict[str, Settings] = {}
        if made and (test.threshold is not None or any(c.get("weight") == 0 for c in made)):
            named["score"] = _composite(made, test.threshold)
        else:
            by_metric = defaultdict(list)
            for assertion, check in zip(test.assertions, made, strict=True):
                if metric := assertion.get("metric"):
                    by_metric[name_for(rendered(str(metric), test.variables))].append(check)
                else:
                    named[unused(name_for(assertion["type"]), named)] = check
            for metric, checks in by_metric.items():
                weight = sum(check.get("weight", 1) for check in checks)
                together = (
                    checks[0] if len(checks) == 1 else _composite(checks) | {"weight": weight}
                )
                named[unused(metric, named)] = together
        for what in test.beyond_us:
            named[unused("todo", named)] = self._todo(
                test, test.place, f"{what} is not carried over"
            )
        return named

    def _check(self, test: Test, assertion: Any) -> Settings:
        self._config.require_known(assertion, f"an assertion of {test.name}", _KEYS + _MORE_KEYS)
        place = self._config.place(assertion, test.place)
        if not isinstance(kind := assertion.get("type"), str):
            raise InputError(f"{place}: an assertion needs a type.")
        try:
            if assertion.get("transform") or test.options.get("transform"):
                raise UnsupportedError("it has a transform, which is JavaScript")
            check = self._plain(test, assertion, kind.removeprefix("not-"))
            check |= {"not": True} if kind.startswith("not-") else {}
        except UnsupportedError as error:
            check = self._todo(test, place, f"{kind}: {error}")
        return check | ({"weight": assertion["weight"]} if assertion.get("weight", 1) != 1 else {})

    def _todo(self, test: Test, place: str, what: str) -> Settings:
        self._config.cannot(place, test.name, what)
        return {"type": "todo", "reason": f"{what} ({place})"}

    def _plain(self, test: Test, assertion: Any, kind: str) -> Settings:
        threshold, written = assertion.get("threshold"), assertion.get("value")
        if kind == "python":
            function = self.functions.name_of(rendered(_text(written), test.variables))
            use = self._use(
                "python", {"type": "python", "function": f"{MODULE}:{function}"}, function
            )
            return use | {"threshold": threshold or _ABOVE_ZERO}
        if kind in ("javascript", "ruby"):
            raise UnsupportedError("only Python can be carried over")
        value = self._config.loaded(written)
        if isinstance(value, str):
            value = rendered(value, test.variables)
        elif isinstance(value, list) and kind != "equals":
            value = [
                rendered(one, test.variables) if isinstance(one, str) else one for one in value
            ]
        match kind.removeprefix("model-graded-"):
            case "assert-set":
                parts = [self._check(test, part) for part in listed(assertion.get("assert"))]
                if not parts:
                    raise UnsupportedError("it holds no assertion")
                return _composite(parts, threshold)
            case "similar":
                model = self._grader(test, assertion, "embedding")
                use = self._use(
                    "similar", {"type": "similar", "value": "{{ expected }}", "embedding": model}
                )
                return use | {"value": literal(_text(value)), "threshold": threshold or 0.75}
            case "llm-rubric" | "closedqa" | "factuality":
                return self._judged(test, assertion, kind, value)
            case _:
                check = _deterministic(kind, value, threshold, assertion)
                # promptfoo tells a curly quote from a straight one.
                compares_text = "value" in check and check["type"] != "expr"
                return (
                    check | {"normalize": check.get("normalize", "nfc")} if compares_text else check
                )

    def _judged(self, test: Test, assertion: Any, kind: str, value: Any) -> Settings:
        if assertion.get("rubricPrompt") or test.options.keys() & {"rubricPrompt", "factuality"}:
            raise UnsupportedError("it has a grading prompt or scale of its own; write a criterion")
        if assertion.get("threshold") is not None:
            raise UnsupportedError("it has a threshold, and a judge here gives no score")
        judge = {"type": "judge", "judge": self._grader(test, assertion, "text")}
        if kind.endswith("factuality"):
            use = self._use(
                "factuality", judge | {"criterion": _FACTUAL, "reference": "{{ expected }}"}
            )
            return use | {"reference": literal(_text(value))}
        # promptfoo's rubric grader is shown the output alone.
        seen: Settings = {"sees": []} if kind == "llm-rubric" else {}
        use = self._use(
            "rubric" if seen else "closedqa", judge | {"criterion": "Each case has its own."} | seen
        )
        return use | {"criterion": literal(_text(value))}

    def _grader(self, test: Test, assertion: Any, role: str) -> Settings:
        given = assertion.get("provider") or test.options.get("provider")
        if isinstance(given, dict) and given.keys() & _GRADERS.keys():
            given = given.get(role)
        elif (
            role == "embedding" and not assertion.get("provider") and "embed" not in to_json(given)
        ):
            given = None
        if (settings := read_provider(self._config, given or _GRADERS[role]).settings) is None:
            raise UnsupportedError("echo cannot grade")
        return settings

    def _use(self, kind: str, template: Settings, name: str | None = None) -> Settings:
        known = next((key for key, other in self.case_checks.items() if other == template), None)
        known = known or unused(name or kind, self.case_checks)
        self.case_checks[known] = template
        return {"use": known}


def _deterministic(kind: str, value: Any, threshold: Any, assertion: Any) -> Settings:
    case = {"ignore_case": True} if kind.startswith("icontains") else {}
    match kind.replace("icontains", "contains"):
        case "equals" if value is None or isinstance(value, list | dict):
            text = literal(to_json(value))
            return {
                "type": "json",
                "value": value if value and text == to_json(value) else text,
                "exact": True,
            }
        case "equals":
            how = {"trim": False} | (
                {} if assertion.get("normalizeUnicode") else {"normalize": False}
            )
            return {"type": "equals", "value": literal(as_text(value))} | how
        case "levenshtein":
            edits = int(5 if threshold is None else threshold)
            return {
                "type": "equals",
                "value": literal(_text(value)),
                "trim": False,
                "max_edits": edits,
            }
        case "contains":
            return {"type": "contains", "value": literal(_text(value))} | case
        case "contains-any" | "contains-all":
            items = (
                value
                if isinstance(value, list)
                else [i.strip() for i in next(csv.reader([_text(value)], skipinitialspace=True))]
            )
            values = [literal(_text(item)) for item in items or [None]]
            return {
                "type": "contains",
                "value": values,
                "match": kind[-3:],
                "partial": False,
            } | case
        case "starts-with":
            return {
                "type": "regex",
                "value": "^" + literal(regex.escape(_text(value), literal_spaces=True)),
            }
        case "regex":
            return {"type": "regex", "value": literal(from_javascript(_text(value)))}
        case "is-json" | "contains-json":
            schema = _schema(value) if value else {}
            if kind == "is-json":
                return {"type": "json"} | ({"schema": schema} if schema else {})
            # promptfoo looks for objects alone, where `anywhere` also takes a fenced list.
            if schema.get("type", "object") != "object":
                schema = schema | {"allOf": [*schema.get("allOf", []), {"type": "object"}]}
            return {"type": "json", "schema": {"type": "object"} | schema, "anywhere": True}
        case "word-count":
            ends = value if isinstance(value, dict) else {"min": value, "max": value}
            low, high = ends.get("min"), ends.get("max")
            bounds = (
                f"{_number(low)} <= " if low is not None else "",
                f" <= {_number(high)}" if high is not None or low is None else "",
            )
            return {"type": "expr", "value": "(output.split() | length)".join(bounds)}
        case "cost" | "latency":
            measure = "cost_usd" if kind == "cost" else "latency_ms"
            return {"type": "expr", "value": f"{measure} <= {_number(threshold)}"}
        case "finish-reason":
            return {
                "type": "expr",
                "value": f"finish_reason | lower == {to_json(_text(value).lower())}",
            }
    raise UnsupportedError("Regua has no check like it")


def _composite(checks: list[Settings], threshold: float | None = None) -> Settings:
    return (
        {"type": "composite"}
        | ({} if threshold is None else {"threshold": threshold})
        | {"checks": checks}
    )


def _text(value: Any) -> str:
    if isinstance(value, list | dict | None) or value == "":
        raise UnsupportedError("its value is empty, or is not text")
    return as_text(value)


def _number(value: Any) -> str:
    try:
        return f"{float(value):.12f}".rstrip("0").rstrip(".")
    except (TypeError, ValueError):
        raise UnsupportedError("it needs a number") from None


def _schema(value: Any) -> Any:
    schema = Document(value, "the schema").data if isinstance(value, str) else value
    known = {*jsonschema.Draft202012Validator.VALIDATORS, *_SCHEMA_WORDS.split()}
    if not isinstance(schema, dict) or schema.keys() - known:
        raise UnsupportedError("its schema has a keyword that would check nothing")
    return schema


def name_for(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text).strip("_.-")[:50] or "unnamed"
