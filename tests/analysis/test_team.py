"""A simulated team edits, reruns and renames, and an oracle that knows the truth watches.

Each system is a Python function that asks a loopback server. What it answers follows from its
code, its helper, the case's metadata and the weather, all of which the oracle holds apart.
"""

import os
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from regua.analysis.gate import attempts, rules
from regua.analysis.gate import decide as gate
from regua.analysis.gate.baselines import Baseline
from regua.analysis.gate.decide import gate_latest
from regua.common import clock
from regua.common.isolation import imports
from regua.common.usercode import Module
from tests.support.lab import Lab, number_of, sentence
from tests.support.server import Reply, Server

CASES, MARGIN, BUDGET = 40, 0.25, 450
ALWAYS_WRONG = 3
SPLITS = st.sampled_from(["base", "new"])

APP = """
import json, os, urllib.request
from {side}_lib import SPOILS
def answer(case):
    asked = dict(system="{side}", input=case.input, wrong=max({wrong}, SPOILS))
    with urllib.request.urlopen(os.environ["TEAM_URL"], json.dumps(asked).encode()) as reply:
        return json.load(reply) + " "
# edit {edit}
"""
CHECK = (
    "from grading import is_right\ndef right(trial): return is_right(trial.output, trial.expected)"
)
RULES = {
    "strict": "def is_right(output, label): return output.strip() == label",
    "the same": "def is_right(output, label): return label == output.strip()",
    "lenient": "def is_right(output, label): return output.strip() in (label, 'no')",
}


@dataclass(frozen=True)
class System:
    """It answers "no" to the first `wrong` cases; so does its helper, to the first `spoils`."""

    wrong: int = ALWAYS_WRONG
    spoils: int = 0
    edit: int = 0

    @property
    def misses(self):
        return max(self.wrong, self.spoils)


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        self.server, self.lab = Server().__enter__(), Lab(Path(self.folder.name))
        self.server.reply = self.reply
        self.patch.setenv("TEAM_URL", self.server.url)
        self.days, real = -20, clock.now
        self.patch.setattr(clock, "now", lambda: real() + timedelta(days=self.days))

        self.systems = {"base": System(), "new": System()}
        self.names = {"base": "base", "new": "new"}
        self.rows = {number: {"expected": "yes", "note": "a"} for number in range(CASES)}
        self.rules, self.pin, self.edits = "strict", None, 0
        self.weather = dict.fromkeys(self.systems)
        """None, "down", or how many cases it misses for now, whatever its code."""
        self.said = {}
        """All that the server has answered, by system and case."""
        self.billed = Counter()
        self.standard = None
        """The pinned run's system; else the baseline's."""
        self.shipped = System()
        """The first baseline, than which none is better."""
        self.rolled = set()
        """The days on which a system had luck, good or bad."""

    def teardown(self):
        self.patch.undo()
        self.server.__exit__()
        self.folder.cleanup()

    def reply(self, request):
        side, number = request.body["system"], number_of(request.body["input"])
        if (weather := self.weather[side]) == "down":
            return Reply(status=503)
        self.billed[self.days] += 1
        word = "no" if number < (request.body["wrong"] if weather is None else weather) else "yes"
        self.said.setdefault((self.identity(side), number), set()).add(word)
        return Reply(word)

    def identity(self, side):
        return side, self.systems[side]

    # The oracle.

    def is_right(self, word, number):
        return word == self.rows[number]["expected"] or (self.rules == "lenient" and word == "no")

    def rate(self, system):
        passes = [self.is_right("no" if n < system.misses else "yes", n) for n in self.rows]
        return sum(passes) / len(passes)

    def is_clearly_worse(self, system, than):
        return self.rate(system) < self.rate(than) - 1.5 * MARGIN

    # What the team does.

    def save(self):
        lab = self.lab
        for side, system in self.systems.items():
            lab.write(f"{side}.py", APP.format(side=side, **vars(system)))
            lab.write(f"{side}_lib/__init__.py", "from .helper import SPOILS")
            lab.write(f"{side}_lib/helper.py", f"SPOILS = {system.spoils}")
        lab.write("check.py", CHECK)
        lab.write("grading/__init__.py", "from .rules import is_right")
        lab.write("grading/rules.py", RULES[self.rules])
        limits = {"price": {"call": 1}, "retries": 0}
        lab.configure(
            [{"input": sentence(number)} | row for number, row in self.rows.items()],
            sources=[{"file": "rows.jsonl", "metadata": ["note"]}],
            candidates={
                name: {"python": f"{side}.py:answer", "version": [f"{side}.py"]} | limits
                for side, name in self.names.items()
            },
            baseline=self.names["base"],
            checks={
                "right": {"type": "python", "function": "check.py:right", "critical": self.critical}
            },
            gate={"margin": MARGIN} | ({"pin": self.pin} if self.pin else {}),
            budget={"usd": BUDGET},
        )

    def run(self, *sides, fresh=False):
        """Each stored answer is one that this very system gave, and each score is the oracle's."""
        self.save()
        results = {}
        for side in sides:
            result = results[side] = self.lab.evaluate(self.names[side], fresh=fresh)
            stored = self.lab.sql(f"""
                SELECT input, trim(output), status FROM responses
                JOIN scores USING (run_id, case_id) JOIN latest_cases USING (case_id)
                WHERE run_id = '{result["run_id"]}'""")
            assert {number_of(text) for text, _, _ in stored} == set(self.rows)
            for text, word, status in stored:
                if word is None:
                    assert status == "error"
                else:
                    assert word in self.said[self.identity(side), number_of(text)]
                    assert (status == "pass") == self.is_right(word, number_of(text))
            assert self.billed[self.days] <= BUDGET
        return results

    def verdict(self, side):
        return gate_latest(self.lab.store, self.lab.suite, self.names[side], "dev", None).verdict

    def check_the_gate(self):
        """The team asks after everything that it does, whether or not it has run since."""
        self.save()
        standard = self.standard or self.systems["base"]
        if self.is_clearly_worse(self.systems["new"], standard):
            assert self.verdict("new") != "pass"
        if self.is_clearly_worse(self.systems["base"], self.standard or self.shipped):
            assert self.verdict("base") != "pass"

    def then(self, reruns):
        self.check_the_gate()
        if reruns:
            self.run("base", "new")
            self.check_the_gate()

    @initialize(critical=st.booleans(), wrong=st.sampled_from([25, ALWAYS_WRONG]))
    def begin(self, critical, wrong):
        self.critical, self.systems["new"] = critical, System(wrong)
        self.run("base", "new")

    @rule(side=SPLITS, wrong=st.sampled_from([25, ALWAYS_WRONG]), reruns=st.booleans())
    def edit_a_candidate(self, side, wrong, reruns):
        self.edits += 1
        self.systems[side] = replace(self.systems[side], wrong=wrong, edit=self.edits)
        self.then(reruns)

    @rule(side=SPLITS, spoils=st.sampled_from([30, 0]), reruns=st.booleans())
    def edit_a_helper(self, side, spoils, reruns):
        self.systems[side] = replace(self.systems[side], spoils=spoils)
        self.then(reruns)

    @rule(rules=st.sampled_from(sorted(RULES)), reruns=st.booleans())
    def edit_a_check(self, rules, reruns):
        self.rules = rules
        self.then(reruns)

    @rule(change=st.sampled_from(["label", "add", "drop"]), n=st.integers(0, 30))
    def edit_the_rows(self, change, n):
        number = sorted(self.rows)[n]
        if change == "label":
            self.rows[number]["expected"] = "no" if number < ALWAYS_WRONG else "maybe"
        elif change == "add":
            self.rows[max(self.rows) + 1] = {"expected": "yes", "note": "a"}
        elif len(self.rows) > CASES - 3:
            del self.rows[number]
        self.run("base", "new")
        self.check_the_gate()

    @rule(first=st.sampled_from([25, 2]))
    def edit_metadata(self, first):
        for number in sorted(self.rows)[:first]:
            self.rows[number]["note"] += "a"
        self.run("base", "new")
        self.check_the_gate()

    @rule(side=SPLITS, reruns=st.booleans())
    def rename(self, side, reruns):
        self.names[side] += "x"
        self.run(side)
        self.then(reruns)

    @rule(side=SPLITS, covering_up=st.sampled_from(["rename", "add", None]))
    def roll_again(self, side, covering_up):
        """After an honest run of both, a worse candidate is lucky, or the baseline unlucky."""
        self.edit_a_candidate("new", 25, reruns=True)
        self.weather[side] = ALWAYS_WRONG if side == "new" else 30
        self.rolled.add(self.days)
        self.run(side, fresh=True)
        self.weather[side] = None
        self.check_the_gate()
        if covering_up:
            self.rename(side, False) if covering_up == "rename" else self.edit_the_rows("add", 0)

    @precondition(lambda self: self.days not in self.rolled)
    @rule(cases_change=st.sampled_from([25, 0]))
    def pin_the_baseline(self, cases_change):
        self.pin, self.standard = None, None
        self.pin, self.standard = self.run("base")["base"]["run_id"], self.systems["base"]
        self.edit_metadata(cases_change)
        if cases_change:
            self.edit_a_candidate("new", 25, reruns=True)

    @rule(side=SPLITS)
    def have_an_outage(self, side):
        self.weather[side] = "down"
        self.run(side, fresh=True)
        self.check_the_gate()
        self.weather[side] = None
        self.then(reruns=True)

    @rule()
    def wait_a_day(self):
        self.days += 1
        self.then(reruns=True)

    @rule()
    def ship_an_equal_candidate(self):
        """It passes once everything has been run again, and the gate's own advice is taken."""
        self.days += self.days in self.rolled or self.billed[self.days] > BUDGET - 2 * len(
            self.rows
        )
        self.edits += 1
        self.systems["new"] = replace(self.systems["base"], edit=self.edits)
        self.pin, self.standard = None, None
        self.run("base", "new")
        decision = gate_latest(self.lab.store, self.lab.suite, self.names["new"], "dev", None)
        unproven = self.critical and "never been seen to fail" in decision.reason
        assert decision.verdict == "pass" or unproven, decision.reason


def simulate(teams, steps):
    phases = [Phase.generate]  # Shrinking would take minutes, and the steps are printed anyway.
    chosen = settings(
        max_examples=teams, stateful_step_count=steps, phases=phases, report_multiple_bugs=False
    )
    run_state_machine_as_test(Team, settings=chosen)


@pytest.mark.service
def test_no_sequence_of_events_gives_a_wrong_score_a_false_pass_or_an_overspend():
    simulate(int(os.environ.get("TEAMS", 12)), 10)


def excusing_itself(find):
    return lambda runs, run, *more: (
        Baseline(run) if run.candidate == runs.suite.baseline else find(runs, run, *more)
    )


def by_name_and_version(find):
    same = ("candidate", "dataset_version")
    return lambda store, run: find(store, run).where(
        lambda file: all(file.keys[key] == getattr(run, key) for key in same)
    )


def for_the_candidate_alone(find):
    return lambda runs, run: [] if run.candidate == runs.suite.baseline else find(runs, run)


def on_shared_cases_alone(apply):
    return lambda *given: [rule for rule in apply(*given) if rule.name == "margin"] or apply(*given)


def without_relative_imports(find):
    return lambda path, level, *more: [] if level else find(path, level, *more)


FAULTS = {
    excusing_itself: (gate, "find_baseline", lambda team: team.edit_a_candidate("base", 25, True)),
    by_name_and_version: (attempts, "runs_of_that_day", lambda team: team.roll_again("new", "add")),
    for_the_candidate_alone: (attempts, "attempts_of", lambda team: team.roll_again("base", None)),
    on_shared_cases_alone: (rules, "_margin_rules", lambda team: team.pin_the_baseline(25)),
    without_relative_imports: (imports, "_roots_of", lambda t: t.edit_a_helper("new", 30, False)),
}


@pytest.mark.service
@pytest.mark.parametrize("fault", FAULTS)
def test_the_oracle_notices_a_planted_fault(monkeypatch, fault):
    """It is led to each by one step. With SEARCH=1 the simulation must find the way by itself."""
    owner, name, step = FAULTS[fault]
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    if owner is imports:  # Else the child process would refuse the files that were missed.
        host = Module.host
        monkeypatch.setattr(Module, "host", lambda self, role, *_: host(self, role, None))
    with ExitStack() as stack:
        if not (is_searching := os.environ.get("SEARCH")):
            stack.callback((team := Team()).teardown)
            team.begin(critical=False, wrong=ALWAYS_WRONG)
        with pytest.raises(AssertionError, match=r"!= 'pass'|assert '\w+' in |assert \(.* == "):
            simulate(40, 10) if is_searching else step(team)
