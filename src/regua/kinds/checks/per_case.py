"""Checks that a case has for itself.

A case is data, so it cannot name code, a model or a file. It can `use` one of the suite's
`case_checks` that does, and those are part of what fingerprints the suite's checks.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from regua.common.errors import suggest
from regua.common.settings import Name
from regua.common.values import from_json, to_sorted_json
from regua.kinds.checks.base import Check
from regua.kinds.checks.registry import AnyCheck

_SUITES_OWN = {"judge", "embedding", "function", "database", "lookup", "labels"}
_SUITES_OWN |= {"critical", "optional"}
_CHECKS = TypeAdapter(dict[Name, AnyCheck])


class PerCaseChecks:
    def __init__(self, templates: Mapping[str, Check], folder: Path) -> None:
        self._templates, self._folder = templates, folder
        self.read = lru_cache(4096)(self._read)

    def _read(self, text: str | None) -> dict[str, Check]:
        """From a case's stored JSON. Raises ValueError."""
        named = {name: self._whole(check) for name, check in from_json(text or "{}").items()}
        try:
            return dict(_CHECKS.validate_python(named, context={"folder": self._folder}))
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(f"{problem['loc'][0]}: {problem['msg']}") from None

    def _whole(self, check: Any) -> dict[str, Any]:
        if not isinstance(check, dict):
            raise ValueError("a check is a mapping, with a type or a use")
        own = {key: value for key, value in check.items() if key != "use"}
        named = own.keys() & _SUITES_OWN | {"schema"} & {k for k in own if isinstance(own[k], str)}
        for key in sorted(named | ({"type"} & own.keys() if "use" in check else set())):
            raise ValueError(f"a case cannot set {key}; use one of the suite's case_checks")
        if isinstance(own.get("checks"), list):
            own["checks"] = [self._whole(part) for part in own["checks"]]
        if "use" not in check:
            return own
        if (name := str(check["use"])) not in self._templates:
            raise ValueError(f'case_checks has no "{name}". {suggest(name, self._templates)}')
        template = self._templates[name]
        fields = type(template).model_fields
        return {
            fields[key].alias or key: getattr(template, key) for key in template.model_fields_set
        } | own


def by_name(given: Any) -> dict[str, Any]:
    """A list of checks, or one alone, is named by type."""
    if isinstance(given, dict) and not isinstance(given.get("type", given.get("use")), str):
        return given
    checks = given if isinstance(given, list) else [given]
    if not all(isinstance(check, dict) for check in checks):
        raise ValueError("they are not JSON checks")
    return united({str(check.get("use") or check.get("type")): check} for check in checks)


def united(sets: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Every distinct check, whatever the order. Those that share a name are numbered."""
    distinct = {(name, to_sorted_json(check)) for checks in sets for name, check in checks.items()}
    taken, checks = {name for name, _ in distinct}, dict[str, Any]()
    for name, text in sorted(distinct):
        checks[unused(name, taken | checks.keys()) if name in checks else name] = from_json(text)
    return checks


def unused(name: str, taken: Any) -> str:
    return next(
        new
        for n in range(1, len(taken) + 2)
        if (new := f"{name}_{n}" if n > 1 else name) not in taken
    )


def with_per_case(
    checks: Mapping[str, Check], per_case: Mapping[str, Check]
) -> Mapping[str, Check]:
    """A case's check never takes the place of the suite's."""
    if not per_case:
        return checks
    both = dict(checks)
    for name, check in per_case.items():
        both[unused(name, both)] = check
    return both
