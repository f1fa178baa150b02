"""How the settings of two runs differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any, Protocol

from regua.common.values import to_json
from regua.evaluation.candidates import recorded_as
from regua.kinds.candidates.description import Description
from regua.store.store import Store

_LINES_AROUND = 2


class Fingerprinted(Protocol):
    """A run, a result or a try."""

    @property
    def suite(self) -> str: ...
    @property
    def candidate(self) -> str: ...
    @property
    def candidate_fingerprint(self) -> str: ...


@dataclass(frozen=True)
class SettingsDiff:
    base_model: str | None
    model: str | None
    lines: tuple[str, ...]
    """A diff: a line that starts with - is the base's, and one with + is the other's."""
    note: str | None
    """Why there are no lines, though the fingerprints differ."""

    def summary(self) -> dict[str, Any]:
        text = "\n".join(self.lines) or self.note
        return {"base_model": self.base_model, "model": self.model, "settings_diff": text}


NO_RECORD = SettingsDiff(None, None, (), None)


def model_of(store: Store, run: Fingerprinted) -> str | None:
    return recorded.model if (recorded := _recorded(store, run)) else None


def settings_diff(store: Store, base: Fingerprinted | None, run: Fingerprinted) -> SettingsDiff:
    if base is None:
        return SettingsDiff(None, model_of(store, run), (), None)
    old, new = _recorded(store, base), _recorded(store, run)
    lines, note = tuple(_lines(old, new)) if old and new else (), None
    if base.candidate_fingerprint == run.candidate_fingerprint:
        lines = ()
    elif not (old and new):
        note = "The settings differ, but a run is from before Regua recorded them."
    elif not lines:
        note = "The settings differ in something that is not recorded, such as a variable's value."
    return SettingsDiff(old.model if old else None, new.model if new else None, lines, note)


def _recorded(store: Store, run: Fingerprinted) -> Description | None:
    return recorded_as(store, run.suite, run.candidate, run.candidate_fingerprint)


def _lines(old: Description, new: Description) -> Iterator[str]:
    before, after = _flat(old), _flat(new)
    for name in before | after:
        # The prompt is the same messages, in a form that is easier to read.
        is_in_prompt = name == "messages" and old.prompt != new.prompt
        if before.get(name) != after.get(name) and not is_in_prompt:
            signed = (("-", before.get(name)), ("+", after.get(name)))
            yield from (f"{sign} {name}: {value}" for sign, value in signed if value is not None)
    if old.prompt != new.prompt:
        yield "  prompt:"
        yield from _prompt_lines(old.prompt, new.prompt)


def _prompt_lines(old: str | None, new: str | None) -> Iterator[str]:
    before, after = (prompt.split("\n") if prompt is not None else [] for prompt in (old, new))
    diff = list(unified_diff(before, after, n=_LINES_AROUND))[3:]  # Past its headers.
    for line in diff:
        yield "    …" if line.startswith("@@") else f"{line[0]}   {line[1:]}"


def _flat(described: Description) -> dict[str, str]:
    def leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                yield from leaves(f"{name}.{key}" if name else str(key), item)
        elif name:
            is_plain = isinstance(value, str) and value.isprintable() and value == value.strip()
            yield name, value if is_plain and value else to_json(value)

    named = {"kind": described.kind} | ({"model": described.model} if described.model else {})
    return dict(leaves("", named | described.settings))
