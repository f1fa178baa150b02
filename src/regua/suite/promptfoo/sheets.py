"""Tests in a table, with assertions written in its __expected columns."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

from regua.common.errors import InputError
from regua.common.values import as_text
from regua.files.document import Placed
from regua.files.rows import Columns, WholeRows, fold

_OTHER_TYPES = """answer-relevance bleu classifier contains-html contains-sql contains-xml
    context-faithfulness context-recall context-relevance g-eval gleu is-html is-refusal is-sql
    is-valid-openai-function-call is-valid-openai-tools-call is-xml meteor moderation perplexity
    perplexity-score rouge-l rouge-n rouge-s ruby select-best webhook javascript"""
_OWN_TYPES = """equals contains icontains contains-any contains-all icontains-any icontains-all
    starts-with regex is-json contains-json levenshtein word-count cost latency finish-reason python
    similar llm-rubric factuality model-graded-factuality model-graded-closedqa"""
_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_TYPES = {*_OTHER_TYPES.split(), *_OWN_TYPES.split(), *_ALIASES}
_CELL = re.compile(r"(not-)?([a-z-]+)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL)
_THRESHOLDS = {"similar": 0.8} | dict.fromkeys(["levenshtein", "cost", "latency"], 0.75)


class TestRows(WholeRows):
    """The header is the row that names the most special columns and variables of the prompts."""

    header_within: ClassVar[int] = Columns.header_within

    def __init__(self, variables: Iterable[str]) -> None:
        super().__init__()
        self._variables = set(map(fold, variables))

    def locate(self, names: Iterable[str]) -> list[tuple[str, str, list[str]]]:
        return super().locate(n for n in names if n.startswith("__") or fold(n) in self._variables)


def test_of_row(row: dict[str, Any], place: str) -> Placed:
    test = Placed(place, vars={}, metadata={}, options={})
    assertions, thresholds, metric = {}, {}, None
    for column, cell in row.items():
        name, text = column.strip(), "" if cell is None else as_text(cell)
        if not name.startswith("__"):
            test["vars"] |= {name: text} if name else {}
        elif not text.strip():
            continue
        elif re.fullmatch(r"__expected\d*", name):
            assertions[name] = Placed(place, **_assertion(text.strip()))
        elif name in ("__description", "__providerOutput"):
            test[name[2:]] = text
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = text
        elif name == "__metric":
            metric = text.strip()
        elif name == "__threshold":
            test["threshold"] = _number(text, place)
        elif name.startswith("__metadata:"):
            test["metadata"][name.removeprefix("__metadata:").removesuffix("[]")] = text
        elif setting := re.fullmatch(r"__config:(__expected\d*):threshold", name):
            thresholds[setting[1]] = _number(text, place)
        else:
            raise InputError(f'{place}: "{name}" is not one of promptfoo\'s special columns.')
    for name, assertion in assertions.items():
        assertion |= {"metric": metric} if metric else {}
        assertion |= {"threshold": thresholds[name]} if name in thresholds else {}
    test["assert"] = list(assertions.values())
    return test


def _assertion(cell: str) -> dict[str, Any]:
    if re.fullmatch(r"file://.*\.(py|[cm]?js|ts)(:\w+)?", cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    match = _CELL.fullmatch(cell)
    if not match or match[2] not in _TYPES:
        return {"type": "equals", "value": cell}
    negation, kind, threshold, value = match.groups()
    kind = _ALIASES.get(kind, kind)
    assertion: dict[str, Any] = {"type": (negation or "") + kind}
    if value is not None:
        assertion["value"] = value.strip()
    if threshold or kind in _THRESHOLDS:
        assertion["threshold"] = float(threshold) if threshold else _THRESHOLDS[kind]
    return assertion


def _number(text: str, place: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{place}: a threshold must be a number.") from None
