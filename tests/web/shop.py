"""A suite with something of everything that a page can show, and a client to visit it with."""

import html
import re
import subprocess
from contextlib import contextmanager

from regua.suite.project import ProjectFolder
from regua.web.access import Access
from regua.web.app import create_app
from regua.web.site import Site
from tests.support.lab import EQUALS, day, sentence

MARKUP = '<img src=x onerror="window.hacked=1">'
AGENT = f"""
    def old(case):
        return answer(case, 0.001, fails=(0, 1, 2, 3))

    def new(case):
        if case.input.startswith("7 "):
            raise ValueError("out of stock")
        return answer(case, 0.003, fails=(3, 4, 5))

    def answer(case, cost, fails):
        number = int(case.input.split()[0])
        function = {{"name": "find_order", "arguments": '{{"order": %d}}' % number}}
        transcript = [
            {{"role": "assistant", "content": None, "tool_calls": [{{"function": function}}]}},
            {{"role": "tool", "name": "find_order", "content": {MARKUP!r}}},
        ]
        output = "no " + {MARKUP!r} if number in fails else "yes"
        usage = {{"cost_usd": cost}}
        return dict(output=output, transcript=transcript, outcome={{"refunded": 1}}, usage=usage)
"""


def stock(lab):
    """Cases 0 to 9 are dev, 10 is an unlabelled complaint, and those with SECRET are held out."""
    lab.write("agent.py", AGENT)
    rows = [
        {"input": f"{sentence(n)} {MARKUP}", "expected": "yes", "time": day(1 if n < 8 else 0)}
        | {"failure_mode": MARKUP if n < 2 else None, "tier": MARKUP}
        for n in range(10)
    ]
    rows.append({"input": f"{sentence(10)} {MARKUP}", "output": "logged", "rating": "down"})
    secret = {"output": "SECRET answer", "rating": "down", "failure_mode": "SECRET mode"}
    held = [{"input": f"{sentence(n)} SECRET", "expected": "SECRET label"} for n in (20, 21)]
    lab.write("held.jsonl", [secret | row for row in (*held, {"input": f"{sentence(22)} SECRET"})])
    lab.write("made.jsonl", [{"input": sentence(30), "expected": "yes"}])
    lab.configure(
        rows,
        sources=[
            {"file": "rows.jsonl", "metadata": ["tier"]},
            {"file": "held.jsonl", "split": "heldout"},
            {"file": "made.jsonl", "origin": "synthetic"},
        ],
        candidates={n: {"python": f"agent.py:{n}", "version": "1"} for n in ("old", "new")},
        baseline="old",
        checks=EQUALS | {"brief": {"type": "regex", "value": "^(yes|no)"}},
        gate={"margin": 0.05},
    )
    return lab


def client_of(lab, token=None):
    site = Site(ProjectFolder(lab.root))
    site.changed = lambda: None  # Its timer would outlive the test.
    return create_app(site, Access(token)).test_client()


@contextmanager
def viewing(lab, *flags):
    with lab.start("view", "--port", 0, "--no-browser", *flags, stdout=subprocess.PIPE) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
    assert server.returncode == 0


def words(response):
    """A page as it is read."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def form_of(response, **typed):
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text)
    return {name: html.unescape(value) for name, value in hidden} | typed
