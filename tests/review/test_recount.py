"""Whatever several reviewers do, in any order, each case gets what a simple recount gives."""

import csv
import shutil
import uuid
from collections import Counter
from dataclasses import astuple, dataclass
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from regua.ingest.cases import decisions
from regua.review import record
from regua.review.items import ANY_LOGGED, Pick, load_items
from regua.review.workbook import import_reviews
from regua.store.tables.review import REVIEWS
from tests.review.steps import DISPUTED, UNLABELLED, outcomes, signed, undo
from tests.support.lab import EQUALS, Lab, sentence

# A step costs the same for many cases as for one, so each case lives a history of its own.
KINDS = [
    {"output": "wrong", "expected": "source", "failure_mode": "known"},
    {"output": "wrong"},
    {"expected": "source"},
]
ROWS = [{"input": sentence(n)} | KINDS[n % 3] for n in range(90)]
NAMES = ["ana", "bob", "Bob ", "cy"]
seeds = st.integers(0, 1 << 16)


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
    said: record.ReviewInput | None = None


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


class Team(RuleBasedStateMachine):
    def __init__(self, lab, rows):
        super().__init__()
        self.lab, self.store, self.suite, self.rows = lab, lab.store, lab.suite, rows
        self.acts, self.steps = {case_id: [] for case_id in rows}, 0

    @rule(seed=seeds)
    def review_in_the_app(self, seed):
        self.step(seed, self.judge, None)

    @rule(seed=seeds)
    def import_a_workbook(self, seed):
        self.step(seed, self.judge, "workbook")

    @rule(seed=seeds)
    def review_and_undo(self, seed):
        self.step(seed, self.judge, None)
        self.step(seed, self.take_back)

    @rule(seed=seeds)
    def import_and_use_the_commands(self, seed):
        self.step(seed, self.judge, "workbook")
        self.step(seed, self.command)

    def step(self, seed, action, *arguments):
        self.steps += 1
        random = Random(f"{seed} {self.steps}")
        with signed(name := random.choice(NAMES)):
            action(random, name.lower().strip(), *arguments)
        if random.random() < 0.2:
            self.lab.build()
        found = outcomes(self.lab)
        for case_id, row in self.rows.items():
            acts = self.acts[case_id]
            assert found.get(row["input"]) == recount(row, acts), (row, acts)

    def judge(self, random, by, book):
        picks = [Pick(case_id, ANY_LOGGED) for case_id in random.sample(list(self.rows), 60)]
        given = {}
        for item in load_items(self.store, self.suite, picks).values():
            verdict = random.choice(["pass", "fail"] * 4 + ["skip"])
            texts = random.choice(["", "", "x", "y"]), random.choice(["", "curt", "rude"])
            kind = verdict if item.has_answer else {"pass": "keep", "fail": "drop"}.get(verdict)
            said = record.ReviewInput(verdict, *(texts if kind in ("pass", "fail", "keep") else ()))
            # A case's first review may not leave it unlabelled.
            if item.label or item.is_reviewed or said.expected or verdict != "fail":
                given[item] = kind or "skip", said
        if book:
            with (path := self.lab.root / "queue.csv").open("w", newline="") as stream:
                rows = [
                    [f"{i.case_id}/{i.answer_ref}/{book}", *astuple(g[1])] for i, g in given.items()
                ]
                csv.writer(stream).writerows([["item", "verdict", *record.MAX_CHARS], *rows])
            import_reviews(self.store, self.suite, path)
        else:
            rows = [
                record.review_of(self.suite, i, g[1], uuid.uuid4().hex, [])
                for i, g in given.items()
            ]
            record.record(self.store, self.suite, rows)
        stored = {row["case_id"]: row for row in self.store.select(REVIEWS).rows()}
        for item, (kind, said) in given.items():
            acts, row = self.acts[item.case_id], stored[item.case_id]
            if book and [said] == [a.said for a in standing(acts) if (a.by, a.row) == (by, book)]:
                continue
            if (expected := said.expected) != (row["expected"] or ""):
                assert (kind, expected, self.rows[item.case_id].get("expected")) == (
                    "pass",
                    "",
                    None,
                )
                expected = item.output
            acts.append(Act(by, kind, expected, said.failure_mode, book, row["review_id"], said))

    def take_back(self, random, by):
        own = [(acts, act) for acts in self.acts.values() for act in standing(acts) if act.by == by]
        own = [(acts, act) for acts, act in own if act.review_id]
        for acts, act in random.sample(own, min(len(own), 3)):
            undo(self.lab, act.review_id, by)
            acts.remove(act)

    def command(self, random, by):
        for case_id in random.sample(list(self.rows), 2):
            texts = random.choice([("x", ""), ("y", "rude"), ("", "curt")])
            decisions.label(self.store, self.suite, case_id, *texts)
            self.acts[case_id].append(Act(by, "label", *texts))
        for order in ("retire", "restore"):
            chosen = random.sample(list(self.rows), 10)
            decisions.retire(self.store, self.suite, chosen, "why", undo=order == "restore")
            for case_id in chosen:
                self.acts[case_id].append(Act(by, order))


@pytest.mark.service
def test_any_sequence_gives_what_a_recount_gives(lab, tmp_path_factory):
    dataset = lab.configure(ROWS, checks=EQUALS).build()
    cases = dataset.cases.to_pylist() + dataset.awaiting_review.to_pylist()
    ids = {case["input"]: case["case_id"] for case in cases}

    def team():
        root = tmp_path_factory.mktemp("team") / "project"
        shutil.copytree(lab.root, root)
        return Team(Lab(root), {ids[row["input"]]: row for row in ROWS})

    run_state_machine_as_test(team, settings=settings(max_examples=2, stateful_step_count=7))
