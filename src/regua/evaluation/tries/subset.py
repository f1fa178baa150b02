"""Which dev cases a try takes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from regua.common.errors import InputError, describe
from regua.common.orders import ORIGINS
from regua.common.templates import CASE_NAMES, Expression, MissingDataError
from regua.common.wording import count
from regua.evaluation.request import TryRequest
from regua.ingest.versions.published import StoredCases, expected_of

_OF_THE_ROW = ("origin", "failure_mode")
_WHERE_NAMES = CASE_NAMES | {"expected", *_OF_THE_ROW}


@dataclass(frozen=True)
class Subset:
    case_ids: list[str]
    n_eligible: int
    """How many it would hold with no limit."""
    notes: list[str]


def choose(cases: StoredCases, request: TryRequest, failed: Collection[str] | None) -> Subset:
    """The first by id. An id is a hash, so they are a fair sample, a larger limit contains a
    smaller one, and a new version changes few of them."""
    if request.case is not None:
        return Subset([_case_named(cases, request.case)], 1, [])
    notes: list[str] = []
    origins = {row["case_id"]: row["origin"] for row in cases.rows("origin")}
    if request.where is not None:
        origins = {case: origins[case] for case in _matching(cases, request.where, notes)}
        if not origins:
            raise InputError(" ".join([f"No dev case matches {request.where}.", *notes]))
    if failed is not None:
        origins = {case: origin for case, origin in origins.items() if case in failed}
    if not origins:
        return Subset([], 0, notes)
    counted = ORIGINS.first(origins.values())
    eligible = sorted(case for case, origin in origins.items() if origin == counted)
    if others := len(origins) - len(eligible):
        notes.append(
            f"It leaves out {count(others, 'synthetic case')}, which are never averaged with "
            "production's. Try those with --where \"origin == 'synthetic'\"."
        )
    return Subset(eligible[: request.limit], len(eligible), notes)


def _case_named(cases: StoredCases, name: str) -> str:
    ids = [row["case_id"] for row in cases.rows()]
    matches = [case for case in ids if case.startswith((name, f"c_{name}"))] if name else []
    if len(matches) != 1:
        # Whether it is held out is not said: that too would be a look.
        problem = "Several dev cases start with" if matches else "No dev case has the id"
        raise InputError(f'{problem} "{name}". The latest_cases view lists the ids.')
    return str(matches[0])


def _matching(cases: StoredCases, where: str, notes: list[str]) -> Iterator[str]:
    try:
        expression = Expression(where, _WHERE_NAMES)
    except ValueError as error:
        problem = "it is not a whole expression" if "malformed" in str(error) else error
        raise InputError(f"--where: {problem}. Write one such as \"'refund' in input\".") from None
    lacking: list[str] = []
    for row in cases.rows(
        "input", "context", "metadata", "expected", "expected_is_json", *_OF_THE_ROW
    ):
        values = cases.case(row).values() | {name: row[name] for name in _OF_THE_ROW}
        try:
            if expression.evaluate(values | {"expected": expected_of(row)}):
                yield row["case_id"]
        except MissingDataError as error:
            lacking.append(str(error))
        except Exception as error:
            raise InputError(f"--where fails on {row['case_id']}: {describe(error)}") from None
    if lacking:
        notes.append(f"--where leaves out {count(len(lacking), 'case')}: {lacking[0]}.")
