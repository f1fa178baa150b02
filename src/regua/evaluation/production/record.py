"""Commits a graded day: its rates, its metrics, and its dev rows' verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from regua.common import clock
from regua.common.orders import STATUSES
from regua.common.secrets import Scrubber
from regua.common.values import digest
from regua.evaluation.metrics.numbers import Numbers
from regua.evaluation.production.grade import GradedRow
from regua.evaluation.production.sample import WHOLE, Row, Sample, Slice
from regua.evaluation.scores.trials import shown_reason
from regua.kinds.checks.base import Status
from regua.stats.rates import bounded_interval, effective_size
from regua.store.store import Store
from regua.store.tables.metrics import MEASUREMENTS
from regua.store.tables.production import PRODUCTION, PRODUCTION_METRICS, PRODUCTION_SCORES
from regua.store.transaction import Transaction
from regua.suite.model import GRADING_REVISION, Suite

_COUNTED = {"passed": Status.PASS, "failed": Status.FAIL}
_COUNTED |= {"errored": Status.ERROR, "skipped": Status.SKIPPED}


def logged_ref(row: Row) -> str:
    """Names one of production's answers to a case."""
    return f"row:{digest(row['context'], row['output'], row['transcript'])}"


def rows_stamp(sample: Sample) -> str:
    return digest(sample.stamp, sample.day >= clock.today())


def graders_stamp(suite: Suite) -> str:
    return digest(
        {name: one.fingerprint() for name, one in suite.graders.items()}, GRADING_REVISION
    )


def record_day(store: Store, suite: Suite, sample: Sample, graded: list[GradedRow]) -> None:
    """It takes the place of any earlier grading of the day."""
    about = {"filtered": suite.filtered_sources, "is_partial": sample.day >= clock.today()}
    about |= {"graded_at": clock.now()}
    statuses = _by_slice(suite, graded)
    rates = [
        {"dimension": key[0], "value": key[1]}
        | _rate(statuses.get(key, []))
        | dict(zip(("n_rows", "rated", "rated_down"), sample.counts.get(key, ()), strict=False))
        | about
        | {"checks_fingerprint": _fingerprint(suite, key)}
        for key in dict.fromkeys([*sample.counts, *sorted(statuses)])
    ]
    metrics = _metrics(suite, graded)
    has_errors = any(v.status == Status.ERROR for one in graded for v in one.verdicts.values())
    has_errors |= any(row["unresolved"] for row in metrics)
    stamps: Row = {"rows_stamp": rows_stamp(sample), "graders_stamp": graders_stamp(suite)}

    def work(transaction: Transaction) -> None:
        transaction.depends_on(suite.name, PRODUCTION)
        for table in (PRODUCTION, PRODUCTION_SCORES, PRODUCTION_METRICS):
            transaction.supersede(store.select(table, suite.name, day=sample.day))
        if not sample.counts:
            return
        keys: Row = {"heldout": False, "day": sample.day}
        transaction.write(PRODUCTION, suite.name, rates, **keys, **stamps, has_errors=has_errors)
        transaction.write(PRODUCTION_SCORES, suite.name, _scores(suite, graded), **keys)
        transaction.write(PRODUCTION_METRICS, suite.name, metrics, **keys)

    store.update(work)


def _fingerprint(suite: Suite, key: Slice) -> str:
    """Of the checks that decide this slice, so that editing one leaves the others their history."""
    own = [
        check
        for name, check in suite.checks.items()
        if key in (("check", name), ("failure_mode", check.failure_mode))
    ]
    deciding = sorted(check.verdict_fingerprint() for check in own or suite.checks.values())
    return digest(deciding, GRADING_REVISION)


def _by_slice(suite: Suite, graded: list[GradedRow]) -> dict[Slice, list[tuple[str, Status]]]:
    """Each row's session and status. As in a run, a check that names a failure mode measures it,
    and where none does, a row that is marked with the mode counts by its whole verdict."""
    found = defaultdict(list)
    for one in graded if suite.checks else ():
        own = {(key[0], key[1]): one.overall.status for key in one.row["slices"]}
        modes: dict[str, set[Status]] = defaultdict(set)
        for name, verdict in one.verdicts.items():
            own["check", name] = verdict.status
            if name in suite.checks and (mode := suite.checks[name].failure_mode):
                modes[mode].add(verdict.status)
        if marked := one.row["failure_mode"]:
            modes.setdefault(marked, {one.overall.status})
        own |= {("failure_mode", mode): STATUSES.first(seen) for mode, seen in modes.items()}
        for key in own if one.row["is_dev"] else [WHOLE]:
            found[key].append((one.row["cluster"], own[key]))
    return found


def _rate(results: list[tuple[str, Status]]) -> Row:
    counts, n = Counter(status for _, status in results), len(results)
    row: Row = {"n": n} | {name: counts[status] for name, status in _COUNTED.items()}
    if not n:
        return row
    sessions = np.unique([session for session, _ in results], return_inverse=True)[1]
    sizes = np.bincount(sessions)
    passes, fails = (
        np.bincount(sessions, [status == wanted for _, status in results])
        for wanted in (Status.PASS, Status.FAIL)
    )
    interval = bounded_interval(passes, sizes - passes - fails, sizes)
    row |= {"pass_rate": row["passed"] / n, "pass_rate_max": (n - row["failed"]) / n}
    row |= {"ci_low": interval.low, "ci_high": interval.high}
    return row | {"size": effective_size(fails, fails.sum(), sizes)}


def _metrics(suite: Suite, graded: list[GradedRow]) -> list[Row]:
    """Their main numbers. A class's or a field's name could be a held-out row's text."""
    rows = [r | {"case_id": str(n)} for n, one in enumerate(graded) for r in one.readings]
    numbers = Numbers(
        {name: metric.form for name, metric in suite.metrics.items() if graded},
        pa.Table.from_pylist(rows, MEASUREMENTS.schema),
        {str(n): one.row["cluster"] for n, one in enumerate(graded)},
    )
    return [
        number.row() | {"fingerprint": suite.metrics[name.partition(".")[0]].fingerprint()}
        for name, number in numbers.numbers.items()
        if not number.is_detail
    ]


def _scores(suite: Suite, graded: list[GradedRow]) -> Iterator[Row]:
    scrubber = Scrubber()
    for one in (one for one in graded if one.row["is_dev"]):
        place = {name: one.row[name] for name in ("source", "feedback_id", "case_id")}
        place["answer_ref"] = logged_ref(one.row)
        for name, verdict in one.verdicts.items():
            yield place | {
                "check_name": name,
                "status": verdict.status,
                "score": verdict.score,
                "reason": shown_reason(suite, scrubber, verdict),
                "failure_mode": suite.checks[name].failure_mode if name in suite.checks else None,
            }
