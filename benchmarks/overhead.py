"""What Regua itself costs for each case, beside a bare HTTP loop that stores nothing.

Each side runs in its own process at two sizes, so that start-up cancels out.
"""

import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SMALL, LARGE = 2_000, 22_000
SHORT, LONG = 10, 20_000
SUITE = """
start: 2026-01-01
sources: [{{file: rows.jsonl}}]
heldout: 0
candidates:
  app: {{http: "{url}", body: {{q: "{{{{ input }}}}"}}, output: text, version: v1, concurrency: 64}}
checks:
  right: {{type: equals, value: "{{{{ expected }}}}"}}
"""


@dataclass
class Usage:
    cpu: float
    megabytes: float


def measure(*arguments: object) -> Usage:
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run_both(port: int, cases: int, answer_chars: int) -> tuple[Usage, Usage]:
    url, chance = f"http://127.0.0.1:{port}/{answer_chars}", random.Random(1)
    words = [chance.randbytes(3).hex() for _ in range(5000)]
    with tempfile.TemporaryDirectory() as project:
        folder = Path(project, "datasets", "bench")
        folder.mkdir(parents=True)
        rows = (
            {"input": " ".join(chance.sample(words, 12)), "expected": "a"} for _ in range(cases)
        )
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "suite.yaml").write_text(SUITE.format(url=url))
        return (
            measure("-m", "benchmarks.loopback", "ask", url, folder / "rows.jsonl"),
            measure("-m", "regua", "run", "--project", project),
        )


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", "benchmarks.loopback", "serve", str(port)]) as app:
        try:
            time.sleep(2)
            small, large = run_both(port, SMALL, SHORT), run_both(port, LARGE, SHORT)
            long = run_both(port, LARGE, LONG)
        finally:
            app.terminate()
    bare, ours = (
        (b.cpu - a.cpu) / (LARGE - SMALL) * 1000 for a, b in zip(small, large, strict=True)
    )
    print(f"CPU a case: bare loop {bare:.2f} ms, regua run {ours:.2f} ms ({ours / bare:.1f}×)")
    start_up = small[1].cpu - ours * SMALL / 1000
    print(f"Regua's own: {ours - bare:.2f} ms a case, after {start_up:.1f} s of start-up")
    print(
        f"Peak memory at {LARGE:,} cases: {large[1].megabytes:.0f} MB; with "
        f"{LARGE * LONG / 1e6:.0f} MB of answers, {long[1].megabytes:.0f} MB "
        f"({long[1].megabytes / large[1].megabytes:.2f}×)"
    )


if __name__ == "__main__":
    main()
