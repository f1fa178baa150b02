"""Checks that the answer is JSON, fits a schema, or has the right fields."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NoReturn

from pydantic import Field, ValidationInfo, field_validator

from regua.calls.questions import fenced_block
from regua.common.settings import folder_of
from regua.common.templates import TRIAL_NAMES, Template
from regua.common.values import as_text, to_json
from regua.files.text import read_text
from regua.kinds.checks.base import CheckError, Finding, Trial, UnusableAnswerError, shown
from regua.kinds.checks.text import CaseCheck, TextCheck

_ABSENT = object()
_MAX_TRIES = 1000


class FieldsCheck(CaseCheck):
    def compare_fields(self, path: str, wanted: Any, found: Any) -> Finding:
        """What is found may have other fields too."""
        fields = list(_fields(path, wanted, found))
        wrong = [
            f"{path}: expected {to_json(want)[:80]}, got "
            + ("nothing" if got is _ABSENT else to_json(got)[:80])
            for path, want, got in fields
            if not self._same(want, got)
        ]
        reason = "; ".join(wrong[:5]) or "every field matches"
        return Finding(not wrong, reason, 1 - len(wrong) / len(fields))

    def _same(self, want: Any, got: Any) -> bool:
        if isinstance(want, str) and isinstance(got, str):
            return self.comparable(want, want) == self.comparable(got, want)
        if isinstance(want, list) and isinstance(got, list):
            return len(want) == len(got) and all(map(self._same, want, got))
        if isinstance(want, dict) and isinstance(got, dict):
            return want.keys() == got.keys() and all(self._same(want[k], got[k]) for k in want)
        # In Python, True equals 1.
        return isinstance(want, bool) == isinstance(got, bool) and bool(want == got)


class Json(TextCheck, FieldsCheck):
    """Checks that the answer is JSON, and what it holds."""

    type: Literal["json"]
    """Passes if the answer is JSON that fits the schema and has each field of the value. The score
    is the share of fields that match."""
    shape: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema, or a file that holds one."""
    value: Any = None
    """The fields that the answer must have."""
    exact: bool = False
    """Whether any other field is a fail."""
    anywhere: bool = False
    """Also takes any outermost object within other text, or the list in the answer's one fenced
    block."""

    @property
    def reads(self) -> frozenset[str]:
        return self._template.reads

    def examine(self, trial: Trial) -> Finding:
        wanted, text = self._wanted(trial), self.text(trial)
        if self.anywhere:
            documents = [*self._list_in(text, wanted), *_objects_in(text)]
            findings = [self._examine(wanted, document) for document in documents]
            none = Finding(False, f"there is no JSON object in {shown(text)}")
            return max(findings, key=lambda finding: finding.holds, default=none)
        try:
            document = json.loads(text, parse_constant=_refuse)
        except (ValueError, RecursionError):
            if self.shape is None and self.value is None:
                return Finding(False, f"{shown(text)} is not JSON")
            raise UnusableAnswerError(f"{shown(text)} is not JSON") from None
        return self._examine(wanted, document)

    def _list_in(self, text: str, wanted: Any) -> list[Any]:
        """The list in the one fenced block; or the whole text, if a list is what is asked for."""
        shape, block = self.shape or {}, fenced_block(text)
        wants_list = isinstance(wanted, list) or shape.get("type") == "array" or "items" in shape
        # By JSON Schema's rules, any list meets `required` and `properties`.
        wants_object = shape.keys() & {"required", "properties"}
        if not wants_list and (block is None or wants_object):
            return []
        try:
            document = json.loads(text if block is None else block, parse_constant=_refuse)
        except (ValueError, RecursionError):
            return []
        return [document] if isinstance(document, list) else []

    def _examine(self, wanted: Any, document: Any) -> Finding:
        if self.shape is not None:
            for problem in self._validator.iter_errors(document):
                return Finding(False, f"{problem.json_path}: {problem.message[:200]}")
        if self.value is None:
            return Finding(True, "it is JSON" if self.shape is None else "it fits the schema")
        if self.exact:
            reason = f"expected {to_json(wanted)[:80]}, got {to_json(document)[:80]}"
            return Finding(self._same(wanted, document), reason)
        return self.compare_fields("$", wanted, document)

    def _wanted(self, trial: Trial) -> Any:
        wanted = self._template.render(trial.strict_values())
        if not isinstance(wanted, str):
            return wanted
        try:
            return json.loads(wanted, parse_constant=_refuse)
        except ValueError:
            raise CheckError(f"the value {shown(wanted)} is not JSON") from None

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES, typed=True)

    @cached_property
    def _validator(self) -> Any:
        return _validator(self.shape or {})

    @field_validator("shape", mode="before")
    @classmethod
    def _is_a_schema(cls, shape: Any, info: ValidationInfo) -> Any:
        if isinstance(shape, str):
            if not (path := folder_of(info) / shape).is_file():
                raise ValueError(f'there is no file "{shape}" in {folder_of(info)}')
            shape = json.loads(read_text(path))
        if isinstance(shape, dict):
            _validator(shape)
        return shape


def _validator(schema: dict[str, Any]) -> Any:
    import jsonschema  # It is slow to import, and few suites have a schema.
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: {error.message}") from None
    # With its default registry, jsonschema would fetch a $ref from the network.
    return kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)


def _objects_in(text: str) -> Iterator[Any]:
    """Each outermost one, among other text."""
    decoder, start = json.JSONDecoder(parse_constant=_refuse), text.find("{")
    for _ in range(_MAX_TRIES):
        if start < 0:
            return
        try:
            document, end = decoder.raw_decode(text, start)
            yield document
        except (ValueError, RecursionError) as error:
            end = max(getattr(error, "pos", 0), start + 1)
        start = text.find("{", end)
    raise CheckError(f"it has over {_MAX_TRIES:,} places where JSON might start")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _fields(path: str, want: Any, got: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each leaf of the wanted object, beside what the answer has there."""
    if not (isinstance(want, dict) and want):
        yield path, want, got
        return
    for key, item in want.items():
        found = got.get(as_text(key), _ABSENT) if isinstance(got, dict) else _ABSENT
        yield from _fields(f"{path}.{key}", item, found)
