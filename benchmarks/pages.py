"""How long the web app's pages take on a store of a million scores.

python -m benchmarks.pages [CASES] [DAYS]: three recorded candidates and four checks, on synthetic
cases, run through the real stages. The default is a quarter of a year of 1,000 cases.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from regua.analysis.daily import refresh_comparisons
from regua.common.values import stable_share
from regua.store.tables.runs import SCORES
from tests.support.lab import EQUALS, Lab, day, numbered, sentence
from tests.web.shop import form_of

CANDIDATES = {"old": 0.7, "new": 0.75, "cheap": 0.6}
CHECKS = EQUALS | {f"form{n}": {"type": "contains", "value": "es"[n % 2]} for n in range(3)}
REPEATS = 5


def fill(lab: Lab, n_cases: int, n_days: int) -> None:
    for name, rate in CANDIDATES.items():
        outputs = ("yes" if stable_share(name, n) < rate else "nope" for n in range(n_cases))
        answers = [{"input": sentence(n), "output": text} for n, text in enumerate(outputs)]
        lab.write(f"{name}.jsonl", answers)
    lab.configure(
        numbered(n_cases, output="nope", rating="down"),
        start=day(n_days).isoformat(),
        candidates={name: {"recorded": f"{name}.jsonl"} for name in CANDIDATES},
        baseline="old",
        checks=CHECKS,
        gate={"margin": 0.05},
    )
    for ago in reversed(range(n_days)):
        for name in CANDIDATES:
            lab.evaluate(name, day(ago))
    refresh_comparisons(lab.store, lab.suite, day())


def measure(client: httpx.Client, case_id: str) -> None:
    began = time.perf_counter()
    print(f"The first overview: {client.get('').elapsed.total_seconds():.2f} s")
    while "still being worked out" in client.get("").text:
        time.sleep(0.5)
    print(f"Its gates and warnings: {time.perf_counter() - began:.2f} s")
    paths = ["", "cases?page=30", "cases?status=fail&check=right&q=ab", f"cases/{case_id}"]
    for path in [*paths, "compare", "explain", "datasets", "review"]:
        first, *later = (client.get(path).raise_for_status().elapsed for _ in range(REPEATS + 1))
        again = statistics.median(one.total_seconds() for one in later)
        print(f"/{path:<40} first {first.total_seconds():5.2f} s, again {again:5.2f} s")
    page, took = client.get("review"), []
    for _ in range(30):
        began = time.perf_counter()
        page = client.post("review", data=form_of(page, verdict="fail")).raise_for_status()
        took.append(time.perf_counter() - began)
    print(f"A verdict and the next case: median {statistics.median(took):.2f} s")


def visit(lab: Lab) -> None:
    with lab.start("view", "--port", 0, "--no-browser", stdout=subprocess.PIPE) as server:
        try:
            url = re.findall(r"http://\S+", server.stdout.readline())[0] + "suites/demo/"
            options = {"timeout": 120, "follow_redirects": True, "trust_env": False}
            with httpx.Client(base_url=url, **options) as client:
                measure(client, lab.column("SELECT max(case_id) FROM cases")[0])
        finally:
            server.terminate()


def main(n_cases: int = 1000, n_days: int = 90) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(lab := Lab(Path(folder)), n_cases, n_days)
        print(f"{n_cases:,} cases × {n_days} days: {lab.store.select(SCORES).n_rows:,} scores")
        visit(lab)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
