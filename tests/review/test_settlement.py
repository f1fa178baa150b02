"""A label is what reviewers settled on, whatever they did and in whatever order."""

import csv
import shutil
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from regua.cases import decisions
from regua.errors import InputError
from regua.judging.labels import gather_labels
from regua.review import record
from regua.review.items import ANY_LOGGED, Pick, load_items
from regua.review.opinions import read_opinions
from regua.review.workbook import import_reviews
from regua.store.tables.review import REVIEWS
from regua.versions.build import build_dataset
from tests.review.steps import built_once, complaint, queued, review, signed, undo
from tests.support.lab import EQUALS, Lab, day, numbered

ROWS = [
    complaint("labelled", expected="source", failure_mode="known"),
    complaint("bare"),
    {"input": "unanswered", "expected": "source"},
    *numbered(1),
]
built = built_once(lambda lab: lab.configure(ROWS, checks=EQUALS))


def case_ids(lab):
    dataset = build_dataset(lab.store, lab.suite, day())
    return {c["input"]: c["case_id"] for c in dataset.cases.to_pylist() + waiting(dataset)}


def waiting(dataset):
    return dataset.awaiting_review.to_pylist()


def item_of(lab, case_id):
    [item] = load_items(lab.store, lab.suite, [Pick(case_id, ANY_LOGGED)]).values()
    return item


def outcomes(lab):
    """Each case's label and failure mode, or why it waits. A retired case is missing."""
    dataset = build_dataset(lab.store, lab.suite, day())
    found = {c["input"]: (c["expected"], c["failure_mode"]) for c in dataset.cases.to_pylist()}
    return found | {case["input"]: case["reason"] for case in waiting(dataset)}


def workbook(lab, item, verdict, expected="", failure_mode="", export="one"):
    with (path := lab.root / "queue.csv").open("w", newline="") as stream:
        cell = f"{item.case_id}/{item.answer_ref}/{export}"
        header = ["item", "verdict", "expected", "failure_mode", "note"]
        csv.writer(stream).writerows([header, [cell, verdict, expected, failure_mode, ""]])
    return path


DISPUTED, UNLABELLED = "its reviewers disagree", "it has no expected"
SOURCE = ("source", "known")


@pytest.mark.parametrize(
    ("text", "verdicts", "outcome"),
    [
        ("labelled", "ana pass, bob fail x curt", DISPUTED),
        ("labelled", "ana pass, bob fail", SOURCE),
        ("labelled", "ana pass, bob fail x curt, Bob pass", SOURCE),
        ("labelled", "ana pass, bob fail x curt, cy pass", SOURCE),
        ("labelled", "ana pass, bob fail x curt, cy fail", ("x", "curt")),
        ("labelled", "ana fail x curt, ana fail", ("x", "curt")),
        ("labelled", "ana fail x, bob fail X, cy fail y", ("X", "known")),
        ("bare", "ana pass, bob fail, ana fail", UNLABELLED),
        ("bare", "bob fail x, bob pass", ("wrong", None)),
        ("unanswered", "ana fail, bob pass x", DISPUTED),
        ("unanswered", "ana fail, bob pass x, ana pass", ("x", None)),
    ],
)
def test_the_label_follows_the_settled_verdict(lab, built, text, verdicts, outcome):
    case_id = case_ids(lab)[text]
    for by, verdict, *texts in map(str.split, verdicts.split(",")):
        typed = dict(zip(["expected", "failure_mode"], texts, strict=False))
        review(lab, item_of(lab, case_id), verdict, by, **typed)
    assert outcomes(lab)[text] == outcome


def test_an_outvoted_label_reaches_neither_the_page_nor_calibration_nor_the_view(lab, built):
    case_id = case_ids(lab)["labelled"]
    review(lab, item_of(lab, case_id), "fail", "bob", expected="x", failure_mode="curt")
    review(lab, item_of(lab, case_id), "pass", "Ana")
    lab.build()
    for by in ("ana", "cy"):
        review(lab, item_of(lab, case_id), "pass", by)
    assert item_of(lab, case_id).label == lab.cases()["labelled"]["expected"] == "source"
    assert read_opinions(lab.store, lab.suite).modes == {"known": 0}
    [answer] = gather_labels(lab.store, lab.suite, lab.suite.check("right"))
    assert (answer.trial.expected, answer.is_good, len(answer.by_labeller)) == ("source", True, 3)
    assert lab.sql("SELECT expected, disputed FROM settled_labels") == [(None, False)]


def test_a_pass_does_not_replace_the_label_of_a_case_that_waits_for_something_else(lab):
    rows = [complaint("hi", expected="hello"), *numbered(1, failure_mode="other")]
    lab.configure(rows, require=["expected", "failure_mode"]).build()
    review(lab, queued(lab)["hi"][1], "pass", failure_mode="none")
    assert outcomes(lab)["hi"] == ("hello", "none")


def test_an_upvoted_answer_that_reviewers_fail_is_no_label(lab):
    rows = [{"input": "hi", "output": "hello", "rating": "up"}, *numbered(1)]
    lab.configure(rows, checks=EQUALS, accept_upvoted=True).build()
    review(lab, queued(lab)["hi"][1], "fail")
    assert outcomes(lab)["hi"] == UNLABELLED


def test_the_latest_import_of_a_row_counts(lab, built):
    item = item_of(lab, case_ids(lab)["labelled"])
    for said in ("pass", "fail x", "pass", "fail x", "fail"):
        assert import_reviews(lab.store, lab.suite, workbook(lab, item, *said.split())).recorded
        assert outcomes(lab)["labelled"][0] == ("x" if "x" in said else "source")


@pytest.mark.parametrize(
    ("names", "voters"),
    [(["", "ana"], ["ana"]), (["ana", "", "Ana"], ["ana"]), (["ana", "bob"], ["ana", "bob"])],
)
def test_one_workbook_is_one_voter_unless_two_people_sign_it(
    lab, built, monkeypatch, names, voters
):
    path = workbook(lab, item_of(lab, case_ids(lab)["labelled"]), "pass")
    said = ""
    for name in names:
        monkeypatch.setenv("REGUA_USER", name)
        said += lab.regua("review", "import", "demo", path).text
    assert "Signed as ana." in said
    assert lab.column("SELECT decided_by FROM reviews ORDER BY ALL") == voters


def test_the_command_says_when_a_label_does_not_count(lab, built, monkeypatch):
    case_id, said = case_ids(lab)["bare"], []
    for name in ("ana", "bob"):
        monkeypatch.setenv("REGUA_USER", name)
        said.append(lab.regua("dataset", "label", "demo", case_id, "--expected", name).text)
    assert ["reviewers disagree" in text for text in said] == [False, True]


@dataclass(frozen=True)
class Act:
    by: str
    verdict: str
    """Also label, retire or restore, for the commands."""
    expected: str = ""
    mode: str = ""
    row: str | None = None
    """The workbook that it came from."""
    review_id: str | None = None


def majority(opinions):
    tally = Counter(opinions)
    return next((one for one, n in tally.items() if 2 * n > tally.total()), None)


def standing(acts):
    """A workbook's row counts as it was last imported."""
    return [
        act
        for n, act in enumerate(acts)
        if not act.row or all((act.by, act.row) != (a.by, a.row) for a in acts[n + 1 :])
    ]


def recount(row, acts):
    """What `outcomes` should say of the case, from the manual's rules."""
    verdicts, stays, held = {}, {}, []
    for act in standing(acts):
        if act.verdict in ("pass", "fail", "keep", "drop"):
            if verdicts.get(act.by, act.verdict) != act.verdict:
                held = [a for a in held if a.by != act.by or a.verdict == "label"]
            verdicts[act.by] = act.verdict
        if act.verdict in ("keep", "drop"):
            stays[act.by] = act.verdict
        if act.verdict in ("retire", "restore"):
            stays = {act.by: "drop"} if act.verdict == "retire" else {}
        held.append(act)
    if majority(stays.values()) == "drop":
        return None
    settled = majority(verdicts.values())
    firm = {"label", "keep", settled}
    held = [act for act in held if act.verdict in firm or settled is None]
    labels = {act.by: act for act in held if act.expected}.values()
    label = majority(act.expected for act in labels)
    backing = {act.verdict for act in labels if act.expected == label}
    if (stays and not majority(stays.values())) or (
        labels and not (backing & firm or backing == {"pass", "fail"})
    ):
        return DISPUTED
    named = [act for act in held if act.mode and act.verdict in firm]
    modes = [
        act.mode for n, act in enumerate(named) if act.by not in {a.by for a in named[n + 1 :]}
    ]
    mode = max(reversed(modes), key=modes.count, default=row.get("failure_mode"))
    label = label or row.get("expected") or (row["output"] if settled == "pass" else None)
    return (label, mode) if label else UNLABELLED


names = st.sampled_from(["ana", "bob", "Bob ", "cy"])
labels, modes = st.sampled_from(["", "x", "y"]), st.sampled_from(["", "curt", "rude"])


class Team(RuleBasedStateMachine):
    def __init__(self, lab, row):
        super().__init__()
        self.lab, self.row, self.acts = lab, row, []
        self.store, self.suite = lab.store, lab.suite
        self.case_id = case_ids(lab)[row["input"]]

    @rule(
        by=names,
        verdict=st.sampled_from(["pass", "fail"] * 3 + ["skip"]),
        expected=labels,
        mode=modes,
        export=st.sampled_from([None, None, "one", "two"]),
    )
    def judge(self, by, verdict, expected, mode, export):
        item, said = item_of(self.lab, self.case_id), record.Said(verdict, expected, mode)
        voter, kind = by.lower().strip(), verdict
        if not item.has_answer:
            kind = {"pass": "keep", "fail": "drop"}.get(verdict, verdict)
        if kind in ("skip", "drop"):
            said, expected, mode = record.Said(verdict), "", ""
        before = self.store.select(REVIEWS).n_rows
        with signed(by), suppress(InputError):  # A first review that leaves the case unlabelled.
            if export:
                path = workbook(self.lab, item, verdict, expected, mode, export)
                import_reviews(self.store, self.suite, path)
            else:
                row = record.review_of(self.suite, item, said, uuid.uuid4().hex, [])
                record.record(self.store, self.suite, [row])
        stored = list(self.store.select(REVIEWS).rows(["review_id", "expected"]))
        if len(stored) == before:
            last = [act for act in self.acts if export and (act.by, act.row) == (voter, export)]
            is_repeat = last and (last[-1].verdict, last[-1].mode) == (kind, mode)
            is_repeat = is_repeat and last[-1].expected in (expected, expected or "wrong")
            assert is_repeat or (verdict, expected, item.label) == ("fail", "", None)
            return
        act = Act(voter, kind, expected, mode, export, stored[-1]["review_id"])
        if stored[-1]["expected"] == "wrong":
            assert (kind, expected, self.row.get("expected")) == ("pass", "", None)
            act = replace(act, expected="wrong")
        self.note(act)

    @rule(by=names)
    def take_back(self, by):
        own = [act for act in standing(self.acts) if act.review_id and act.by == by.lower().strip()]
        if own:
            undo(self.lab, own[-1].review_id, by)
            self.acts.remove(own[-1])
            self.note()

    @rule(by=names, what=st.sampled_from(["x", "y", "x", "y", "curt", "retire", "restore", "run"]))
    def command(self, by, what):
        voter = by.lower().strip()
        with signed(by):
            if what == "run":
                self.lab.build()
            elif what in ("retire", "restore"):
                decisions.retire(
                    self.store, self.suite, [self.case_id], "why", undo=what != "retire"
                )
                self.note(Act(voter, what))
            else:
                texts = ("", what) if what == "curt" else (what, "")
                decisions.label(self.store, self.suite, self.case_id, *texts)
                self.note(Act(voter, "label", *texts))

    def note(self, *acts):
        self.acts += acts
        assert outcomes(self.lab).get(self.row["input"]) == recount(self.row, self.acts)


@pytest.mark.parametrize("row", ROWS[:3], ids=lambda row: row["input"])
def test_any_sequence_gives_what_a_recount_gives(lab, built, tmp_path_factory, row):
    def team():
        root = tmp_path_factory.mktemp("team") / "project"
        shutil.copytree(lab.root, root)
        return Team(Lab(root), row)

    run_state_machine_as_test(team, settings=settings(max_examples=2, stateful_step_count=12))
