import asyncio
import inspect
import subprocess
import sys

import pytest
import typer
from jupyter_client.manager import start_new_kernel

import regua
from regua.cli.app import app
from tests.support.docs import blocks
from tests.support.lab import EQUALS, day, numbered
from tests.support.needs import REPOSITORY

HALF = {"echo": "{{ 'yes' if input.split()[0] | int % 2 else '<b>no' }}"}


@pytest.fixture
def demo(lab):
    candidates = {"old": {"echo": "yes"}, "new": HALF}
    return lab.configure(
        numbered(30), checks=EQUALS, candidates=candidates, baseline="old", gate={"margin": 0.2}
    )


def test_every_command_that_reads_or_changes_a_store_has_a_method(demo):
    project, commands = regua.Project(demo.root), typer.main.get_command(app).commands
    for name in commands.keys() - {"init", "import", "schema", "view", "serve", "worker"}:
        own = getattr(project, {"try": "try_"}.get(name, name))
        inner = [{"import": "import_"}.get(n, n) for n in getattr(commands[name], "commands", ())]
        assert all(map(inspect.ismethod, [getattr(own, n) for n in inner] or [own])), name


def test_run_try_and_gate_in_a_running_loop_and_a_store_of_its_own(demo, tmp_path, capsys):
    project = regua.Project(demo.root, store=tmp_path / "own")

    async def main():
        return project.run("demo")

    ran = asyncio.run(main())
    assert (ran.results.passed.tolist(), ran.complete) == ([30, 15], True)
    assert "Gate for new: fail" in repr(ran)
    assert "new: asking for 2 answers" in capsys.readouterr().err
    assert not demo.warehouse.exists()

    gate = project.gate("demo", "new")
    assert (gate.passed, bool(gate), gate.verdict) == (False, False, "fail")
    assert gate.reason in repr(gate)
    assert "&lt;b&gt;no" in gate._repr_html_()

    demo.configure(candidates={"old": HALF})
    tried = project.try_("demo", "old", limit=30)
    assert (tried.results.broken.tolist(), len(tried.trials)) == ([15], 30)
    assert "<b>" not in tried._repr_html_()
    with pytest.raises(regua.ReguaError, match='no candidate "new"'):
        project.run("demo", "new")


@pytest.mark.service
def test_the_other_commands_give_what_their_json_has(demo, tmp_path):
    demo.configure(heldout=0.3)
    project = regua.Project(demo.root, progress=False)
    assert project.run(dry_run=True).forecasts.candidate.tolist() == ["old", "new"]
    assert len(project.backfill("demo", day(1)).results) == 4
    project.experiment.add("demo", "idea", hypothesis="better", candidate="new")
    project.experiment.measure("demo", "idea")
    assert project.experiment.kill("demo", "idea", reason="worse").reason == "worse"
    for found, command in [
        (project.prove("demo"), "prove demo"),
        (project.power("demo"), "power demo"),
        (project.verify(), "verify"),
        (project.experiment.show("demo", "idea"), "experiment show demo idea"),
    ]:
        assert list(found) == list(demo.regua(*command.split(), "--json", expect=None).json)
        assert "<table>" in found._repr_html_()
    first, second = project.sql("SELECT case_id FROM latest_cases LIMIT 2").case_id
    project.dataset.label("demo", first, expected="maybe")
    project.dataset.retire("demo", second, reason="unfair")
    project.run("demo")
    changes = project.dataset.diff("demo")
    assert (changes.relabelled, changes.retired, len(project.dataset.list())) == (1, 1, 2)
    assert project.dataset.purge("demo", case=first, reason="asked", dry_run=True).n_cases == 1
    exported = project.dataset.export("demo", tmp_path / "cases.jsonl")
    assert exported.n_cases == len((tmp_path / "cases.jsonl").read_text().splitlines())
    assert "<html" in project.report("demo", tmp_path / "report.html").read_text()
    written = project.review.export("demo", tmp_path / "review.xlsx")
    assert project.review.import_("demo", tmp_path / "review.xlsx").blank == written


@pytest.mark.service
def test_a_failed_assertion_shows_the_whole_reason(demo):
    demo.evaluate_each(["old", "new"])
    reason = regua.Project(demo.root).gate("demo", "new").reason
    test = "import regua\ndef test_it():\n    assert regua.Project().gate('demo', 'new').passed\n"
    (demo.root / "test_release.py").write_text(test)
    ended = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=demo.root, capture_output=True, text=True
    )
    assert "where False = <fail: margin" in ended.stdout
    assert reason in ended.stdout


@pytest.mark.service
def test_the_manuals_cells_run_in_a_real_kernel_which_can_be_interrupted(lab):
    lab.adopt(REPOSITORY / "datasets" / "triage")
    kernel, client = start_new_kernel(cwd=str(lab.root))

    def run(cell, interrupt_on=None):
        shown = {"stream": ""}

        def keep(message):
            content = message["content"]
            shown["stream"] += content.get("text", "")
            shown.update(content.get("data", {}), error=content.get("ename") or shown.get("error"))
            if interrupt_on and interrupt_on in content.get("text", ""):
                kernel.interrupt_kernel()

        client.execute_interactive(cell, output_hook=keep, timeout=240)
        return shown

    try:
        for cell in blocks("guides/notebooks.md", "python") + blocks(
            "guides/evaluate.md", "python"
        ):
            assert not run(cell)["error"]
        assert not run("test_the_new_router_may_ship()")["error"]
        assert "68.4%" in run("ran")["text/html"]
        stuck = "import time\ndef stuck(case): print('asleep', flush=True); time.sleep(200)\n"
        call = "regua.evaluate(frame, {'a': %s}, {'any': lambda trial: True})"
        assert run(stuck + call % "stuck", "asleep")["error"] == "KeyboardInterrupt"
        shown = run(call % "route")
        assert "100.0%" in shown["text/html"]
        assert "3/3" in shown["stream"]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
