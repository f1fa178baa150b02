"""What the calibrations of checks and of scaled judges share: the half of the labels that is held
back, the stored record, and what has changed since the last one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from regua.common import clock
from regua.common.values import digest, from_json, to_json
from regua.kinds.checks.base import Check
from regua.kinds.metrics.base import Metric
from regua.review.labels import Labelled
from regua.store.store import Store
from regua.store.tables.decisions import CALIBRATIONS
from regua.suite.model import Suite

Row = dict[str, Any]
_HELD_LABELS = "(held-back labels)"


class Judged(NamedTuple):
    """One answer, with what people and the judge said of it, each as a word or a number."""

    answer: Labelled
    label: str
    status: str
    reason: str | None


@dataclass(frozen=True)
class Change:
    """What differs from the previous calibration."""

    previous: Row
    edited: list[str]
    """The keys of the check that were edited."""
    fixed: int
    broken: int
    relabelled: int
    new_labels: int
    """These four count only answers that are not held back."""
    are_held_labels_edited: bool


@dataclass(frozen=True)
class Calibration:
    row: Row
    """Of `calibrations`."""
    labellers: list[Row]
    disagreements: list[Row]
    """Where the judge and the people differ, apart from the answers that are held back."""
    change: Change | None

    @property
    def n_labels(self) -> int:
        """Those that it is certified on."""
        return int(self.row.get("n_scored") or self.row["n_good"] + self.row["n_bad"])


class Halves:
    """Which answers certify a judge, and which its author may read and tune it on.

    The hash is of the case, so the answers to one question stay together, and on one side for good.
    """

    def __init__(
        self,
        suite: Suite,
        previous: Row | None,
        judged: Sequence[Judged],
        kinds: Sequence[str] = (),
        examples: Sequence[Labelled] = (),
    ) -> None:
        """Each half needs enough labels of each of the `kinds`, or with none, enough in all.
        Once a half has been held back it stays so, whatever becomes of `min_labels`."""
        fair = [one for one in judged if not one.answer.was_picked_as_failing]
        labels = [(_is_held(one.answer), one.label) for one in fair]
        # Copying a disagreement into the judge's examples must not open the held half.
        labels += [(False, "pass" if a.is_good else "fail") for a in examples if not _is_held(a)]
        counts = Counter((is_held, label if kinds else "") for is_held, label in labels)
        self.previous = previous
        self.is_held_back = bool(previous and previous["n_tuning"] is not None) or all(
            counts[is_held, kind] >= suite.calibration.min_labels
            for is_held in (True, False)
            for kind in kinds or [""]
        )
        self.certifying = [one for one in fair if _is_held(one.answer) or not self.is_held_back]
        held = {one.answer.key for one in self.certifying if self.is_held_back}
        self.open = [one for one in judged if one.answer.key not in held]
        self.n_picked = len(judged) - len(fair)


def _is_held(answer: Labelled) -> bool:
    return int(digest("calibration", answer.case_id), 16) % 2 == 1


def record(
    store: Store,
    suite: Suite,
    name: str,
    grader: Check | Metric,
    figures: Row,
    halves: Halves,
    labellers: list[Row],
) -> Calibration:
    """Stores the calibration. Its disagreements are in the order of `halves.open`."""
    fingerprint = grader.verdict_fingerprint()
    weighed = [(pair["n"], pair["kappa"]) for pair in labellers if pair["kappa"] is not None]
    row: Row = dict.fromkeys(column.name for column in CALIBRATIONS.shown) | figures
    row |= {"suite": suite.name, "check_name": name, "verdict_fingerprint": fingerprint}
    row |= {"calibrated_at": clock.now(), "n_picked": halves.n_picked}
    row["labeller_kappa"] = max(weighed, key=lambda pair: pair[0])[1] if weighed else None
    row["n_tuning"] = len(halves.open) if halves.is_held_back else None
    row["trusted"] = suite.calibration.shortfall(row) is None
    verdicts = {one.answer.key: [one.label, one.status] for one in halves.open}
    settings = {key: digest(value) for key, value in grader.verdict_settings().items()}
    if halves.is_held_back:
        settings[_HELD_LABELS] = digest(sorted((j.answer.key, j.label) for j in halves.certifying))
    previous = halves.previous
    before = from_json(previous["verdicts"] or "{}") if previous else {}
    with store.transaction() as transaction:
        hashes = {"verdicts": to_json(verdicts), "settings": to_json(settings)}
        transaction.write(CALIBRATIONS, suite.name, [row | hashes], verdict_fingerprint=fingerprint)
    disagreements = [
        {"place": answer.place, "input": answer.trial.input, "output": answer.trial.output}
        | {"label": label, "status": status, "reason": reason}
        | {"was_right": before.get(answer.key) == [label, label]}
        for answer, label, status, reason in halves.open
        if status != label
    ]
    change = _change(previous, fingerprint, settings, before, verdicts) if previous else None
    return Calibration(row, labellers, disagreements, change)


def previous_calibration(store: Store, suite: Suite, name: str, fingerprint: str) -> Row | None:
    """A check that was only renamed is known by its fingerprint."""
    rows = store.select(CALIBRATIONS, suite.name).rows()
    own = (r for r in rows if name == r["check_name"] or fingerprint == r["verdict_fingerprint"])
    ranked = ((r["check_name"] == name, r["calibrated_at"], n, r) for n, r in enumerate(own))
    return max(ranked, default=(None,))[-1]


def _change(previous: Row, fingerprint: str, settings: Row, before: Row, now: Row) -> Change:
    old = from_json(previous["settings"]) if previous["settings"] else settings
    differing = [key for key in settings | old if settings.get(key) != old.get(key)]
    edited = []
    if previous["verdict_fingerprint"] != fingerprint:
        unnamed = "code" if previous["settings"] else "settings"
        edited = [key for key in differing if key != _HELD_LABELS] or [unnamed]
    both = [(before[key], now[key]) for key in now if key in before]
    same = [(old[1] == old[0], new[1] == new[0]) for old, new in both if old[0] == new[0]]
    return Change(
        {column.name: previous[column.name] for column in CALIBRATIONS.shown},
        edited,
        fixed=same.count((False, True)),
        broken=same.count((True, False)),
        relabelled=len(both) - len(same),
        new_labels=len(now) - len(both) if before else 0,
        are_held_labels_edited=_HELD_LABELS in old and _HELD_LABELS in differing,
    )


def agreement(labelled: list[Labelled], kappa_of: Callable[[Any, Any], float | None]) -> list[Row]:
    """Between each two labellers."""
    pairs = []
    for one, other in combinations(sorted({name for a in labelled for name in a.by_labeller}), 2):
        votes = (answer.by_labeller for answer in labelled)
        if both := [(vote[one], vote[other]) for vote in votes if one in vote and other in vote]:
            agreed = sum(first == second for first, second in both) / len(both)
            kappa = kappa_of(*zip(*both, strict=True))
            pairs.append(
                {"labellers": [one, other], "n": len(both), "agreement": agreed, "kappa": kappa}
            )
    return pairs
