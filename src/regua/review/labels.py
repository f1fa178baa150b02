"""People's verdicts on answers, gathered for one check."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from regua.common.chats import current_input
from regua.common.errors import InputError
from regua.common.values import as_structure, as_text, digest, read_structure
from regua.files.attached import references
from regua.files.reader import require_files
from regua.files.rows import BadValueError, Columns, Reject, fold
from regua.ingest.feedback.keys import case_id
from regua.ingest.feedback.keys import fold as fold_text
from regua.ingest.versions.published import StoredCases, days_versions, expected_of
from regua.kinds.checks.base import Check, Labels, Trial
from regua.kinds.sources.ratings import read_rating
from regua.review.verdicts import human_verdicts
from regua.store.store import Store
from regua.suite.model import Suite

_WORDS = {"pass": True, "passed": True, "1": True, "fail": False, "failed": False, "0": False}


@dataclass
class Labelled:
    """One distinct answer, and all that people said of it."""

    key: str
    """A hash of the case and the answer."""
    case_id: str
    trial: Trial
    place: str
    was_picked_as_failing: bool
    """Whether people saw it only because a check had failed it. Among such answers any judge
    catches every bad one, so they cannot certify it."""
    settled: list[int] = field(default_factory=list)
    """Labels that name no labeller. Where there are any, they decide."""
    by_labeller: dict[str, int] = field(default_factory=dict)
    """Each is true or false, or a point of a scale."""

    @property
    def votes(self) -> list[int]:
        return self.settled or list(self.by_labeller.values())

    @property
    def is_good(self) -> bool | None:
        """None for a tie."""
        votes = self.votes
        return None if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


class Gathering:
    """Collects the labelled answers that one check is calibrated on."""

    def __init__(self, store: Store, suite: Suite) -> None:
        self._suite, self.answers = suite, dict[str, Labelled]()
        self._cases: dict[str, Trial] = {}
        self._spellings: dict[str, str] = {}
        if days := days_versions(store, suite.name):
            cases = StoredCases(store, suite, days[max(days)], "dev")
            for row in cases.rows(
                "input", "context", "metadata", "expected", "expected_is_json", "attachments"
            ):
                case = cases.case(row)
                trial = Trial(case.input, case.context, case.metadata, expected_of(row), None)
                self._cases[row["case_id"]] = replace(trial, attachments=case.attachments)

    def add(
        self,
        case: str,
        trial: Trial,
        place: str,
        labeller: str | None,
        vote: int,
        *,
        was_picked: bool = False,
    ) -> None:
        if case in self._cases:
            trial = replace(trial, attachments=self._cases[case].attachments)
        key = digest(case, trial.output, trial.transcript, trial.outcome)
        answer = self.answers.setdefault(key, Labelled(key, case, trial, place, was_picked))
        answer.was_picked_as_failing &= was_picked
        if labeller:
            answer.by_labeller[self._spellings.setdefault(fold_text(labeller), labeller)] = vote
        else:
            answer.settled.append(vote)

    def add_file(self, labels: Labels, read: Callable[[Any, str], int]) -> None:
        """`read` is given each label, and its place."""
        named = {name: column for name, column in labels.fields if column is not None}
        each = {f"labeller {column}": column for column in labels.labellers}
        each_metadata = {f"metadata.{name}": name for name in self._suite.metadata_names}
        required = frozenset({"input", "output", *(each or ["label"])})
        for file in require_files(labels.file, self._suite.folder):
            mapped = frozenset(labels.fields.model_fields_set & named.keys())
            columns = Columns(
                named | each | each_metadata,
                required,
                mapped,
                frozenset({"output"}),
                dict.fromkeys(each, "labellers"),
            )
            for row in file.rows(columns, labels.sheet):
                place = f"{file.name}:{row.place}"
                if isinstance(row, Reject):
                    raise InputError(f"{place}: {row.reason}.")
                values = row.values
                given = [(column, values.get(name)) for name, column in each.items()]
                given.append((as_text(values.get("labeller", "")).strip(), values.get("label")))
                for labeller, label in given:
                    if label is not None:
                        if "input" not in values:
                            raise InputError(f"{place}: input is empty.")
                        attached = references(values, file, self._suite.folder, place)
                        case, trial = self._trial(values, attached)
                        if attached and case not in self._cases:
                            raise InputError(
                                f"{place}: no dev case has this input and attachments."
                            )
                        self.add(case, trial, place, labeller, read(label, place))

    def _trial(self, row: dict[str, Any], attached: list[str]) -> tuple[str, Trial]:
        """What the row leaves out is taken from the suite's own case, if it has that one."""
        suite = self._suite
        values = {name: suite.redacted(value) for name, value in row.items()}
        input = current_input(values["input"])
        input = input if isinstance(input, list) else as_text(input)
        context = read_structure(values.get("context"))
        case = case_id(input, context, suite.dedupe, attached)
        known = self._cases.get(case) or Trial(
            input, None, dict.fromkeys(suite.metadata_names), None, None
        )
        metadata = {name: values.get(f"metadata.{name}") for name in suite.metadata_names}
        expected = values.get("expected", known.expected)
        return case, replace(
            known,
            input=input,
            context=known.context if context is None else context,
            metadata=known.metadata | {k: as_text(v) for k, v in metadata.items() if v is not None},
            expected=expected if isinstance(expected, list | dict | None) else as_text(expected),
            output=as_text(values.get("output", "")),
            transcript=as_structure(values.get("transcript")),
            outcome=as_structure(values.get("outcome")),
        ).as_read()


def gather_labels(store: Store, suite: Suite, check: Check) -> list[Labelled]:
    gathering = Gathering(store, suite)
    if check.labels:
        gathering.add_file(check.labels, _is_good)
    for said in human_verdicts(store, suite):
        # An answer that failed in another way says nothing about what this check looks for.
        modes = {fold(mode) for mode in (said.failure_mode, check.failure_mode) if mode}
        if said.passed or len(modes) < 2:
            place = f"review of {said.case_id}"
            gathering.add(
                said.case_id,
                said.trial,
                place,
                said.reviewer,
                said.passed,
                was_picked=said.was_picked_as_failing,
            )
    return list(gathering.answers.values())


def _is_good(label: Any, place: str) -> bool:
    if (word := as_text(label).strip().lower().removesuffix(".0").rstrip(".")) in _WORDS:
        return _WORDS[word]
    try:
        return {"up": True, "down": False}[read_rating(word, None)]
    except (BadValueError, KeyError):
        raise InputError(f"{place}: a label must be pass or fail, or yes or no.") from None
