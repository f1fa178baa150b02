"""What the failures look like. These follow from failing, so they are counted and not tested."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import duckdb

from regua.common.wording import shorten
from regua.kinds.checks.base import Trial
from regua.suite.model import Suite

_OF_EACH_KIND = 5

_FAILED = """
    CREATE TABLE failed AS SELECT case_id, trial, check_name, reason FROM scores
    SEMI JOIN (FROM known WHERE failed > 0) USING (case_id) WHERE status = 'fail'"""
_CHECKS = """
    SELECT check_name, count(DISTINCT case_id) AS n FROM failed
    GROUP BY ALL ORDER BY n DESC, check_name LIMIT $1"""
# Reasons are one if they differ only in their numbers and in what they quote.
_REASONS = r"""
    SELECT check_name || ': ' || if(min(reason) = max(reason), min(reason), pattern) AS text,
           count(DISTINCT case_id) AS n
    FROM (SELECT *, regexp_replace(regexp_replace(reason, '"[^"]*"', '"…"', 'g'),
                                   '\b\d+([.,]\d+)*\b', '…', 'g') AS pattern
          FROM failed WHERE reason IS NOT NULL)
    GROUP BY check_name, pattern HAVING n > 1 ORDER BY n DESC, text LIMIT $1"""
# A label that only one case has is no class.
_ANSWERS = """
    SELECT check_name, expected, output, list(DISTINCT case_id)
    FROM failed JOIN responses USING (case_id, trial) JOIN known USING (case_id)
    WHERE check_name = $1 AND output IS NOT NULL
        AND expected IN (SELECT expected FROM known GROUP BY ALL HAVING count(*) > 1)
    GROUP BY ALL"""


@dataclass(frozen=True)
class Reason:
    kind: str
    """check, reason or confusion."""
    description: str
    n_cases: int


def commonest_reasons(database: duckdb.DuckDBPyConnection, suite: Suite) -> list[Reason]:
    """Of a database from `open_failures`."""
    database.execute(_FAILED)
    found = [
        Reason(kind, shorten(text, 200), n)
        for kind, query in (("check", _CHECKS), ("reason", _REASONS))
        for text, n in database.execute(query, [_OF_EACH_KIND]).fetchall()
    ]
    cases: dict[tuple[str, str], set[str]] = {}
    stated = answer_reader(suite)
    for name in label_checks(suite):
        for _, label, output, ids in database.execute(_ANSWERS, [name]).fetchall():
            if (answer := stated(name, output)) and answer != label:
                cases.setdefault((label, answer), set()).update(ids)
    counts = Counter({pair: len(cases[pair]) for pair in sorted(cases)})
    return found + [
        Reason("confusion", f'"{shorten(label, 60)}" taken for "{shorten(answer, 60)}"', n)
        for (label, answer), n in counts.most_common(_OF_EACH_KIND)
        if n > 1
    ]


def label_checks(suite: Suite) -> list[str]:
    """Those that hold an answer against its label."""
    checks = suite.checks.items()
    return [name for name, check in checks if "expected" in check.reads and not check.negated]


def answer_reader(suite: Suite) -> Callable[[str, str], str | None]:
    """From a check's name and an output, what that check takes the answer to be."""

    @cache
    def stated(name: str, output: str) -> str | None:
        return suite.checks[name].stated_answer(Trial(None, None, {}, None, output))

    return stated
