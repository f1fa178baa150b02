"""What `regua run` costs around its calls, beside its peers on the same cases."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.environments import peer_command
from benchmarks.loopback import Server, answer_to, serving
from benchmarks.measure import (
    Usage,
    judge_ratio,
    measure,
    medians,
    regua_run,
    require,
    scaled,
    show,
)
from benchmarks.synthetic import EQUALS, sentences, write_rows, write_suite

CASES, AT_ONCE, LATENCY = 20_000, 64, 0.2
# LiteLLM looks a model's price up on each call, and takes longer over one that it does not list.
LISTED, UNLISTED = "gpt-4o-mini", "my-own-model"


def http_candidate(server: Server) -> dict[str, Any]:
    asking = {"http": f"{server.url}/ask", "body": {"q": "{{ input }}"}, "output": "text"}
    return asking | {"version": "1", "concurrency": AT_ONCE}


def _model_candidate(server: Server, model: str) -> dict[str, Any]:
    address = {"model": f"openai/{model}", "api_base": f"{server.url}/v1", "api_key": "unused"}
    return address | {"concurrency": AT_ONCE}


@dataclass
class _Contest:
    """The same cases for every side. Each must ask each once, and count the same passes."""

    folder: Path
    server: Server
    cases: int

    def __post_init__(self) -> None:
        rows = ({"input": text, "expected": "yes"} for text in sentences(self.cases))
        self._file = write_rows(self.folder, "rows.jsonl", rows)
        self.passes = sum(answer_to(text) == "yes" for text in sentences(self.cases))

    def regua(self, candidate: dict[str, Any]) -> Usage:
        write_suite(self.folder, candidates={"it": candidate}, checks=EQUALS)
        used = regua_run(self.folder)
        return self._checked("regua run", used, used.printed["results"][0]["passed"])

    def peer(self, name: str, label: str, model: str = LISTED) -> Usage:
        arguments = (self.server.url, self._file, model, AT_ONCE)
        used = measure(self.folder, *peer_command(name), *arguments)
        return self._checked(f"{label} {used.printed['version']}", used, used.printed["passed"])

    def _checked(self, side: str, used: Usage, passed: int) -> Usage:
        counts = self.server.take_counts()
        require(f"Calls of {side}", counts["calls"], self.cases)
        require(f"Cases asked by {side}", counts["distinct"], self.cases)
        require(f"{side} kept to {AT_ONCE} calls at once", counts["at_once"] <= AT_ONCE, True)
        require(f"Passes of {side}", passed, self.passes)
        show(f"{side}, {self.cases:,} cases", used)
        return used


def litellm(folder: Path, scale: float) -> None:
    """A model that LiteLLM lists, beside a bare LiteLLM loop."""
    _beside(folder, scale, LISTED, "bare_litellm", "bare LiteLLM", 1)


def unlisted(folder: Path, scale: float) -> None:
    """A model that LiteLLM does not list, beside a bare LiteLLM loop."""
    _beside(folder, scale, UNLISTED, "bare_litellm", "bare LiteLLM", 1)


def inspect(folder: Path, scale: float) -> None:
    """A tenth as many calls to a listed model, beside Inspect."""
    _beside(folder, scale / 10, LISTED, "with_inspect", "Inspect", 0.5)


def _beside(folder: Path, scale: float, model: str, peer: str, label: str, limit: float) -> None:
    def one_round(number: int) -> list[float]:
        contest = _Contest(folder / str(number), server, scaled(CASES, scale))
        ours = contest.regua(_model_candidate(server, model))
        return [ours.cpu, contest.peer(peer, label, model).cpu]

    with serving() as server:
        judge_ratio(f"CPU against {label}", *medians(one_round), limit)


def http(folder: Path, scale: float) -> None:
    """An http candidate, beside a bare aiohttp loop and pydantic-evals."""
    cases = scaled(CASES, scale)
    with serving() as server:
        ours, bare, evals = medians(lambda n: _http_round(folder / str(n), server, cases))
        start_up = _http_round(folder / "start-up", server, 10)
    pairs = zip((ours, bare, evals), start_up, strict=True)
    each = (f"{(cpu - fixed) / cases * 1000:.2f} ms" for cpu, fixed in pairs)
    show("a case without start-up, in that order", f"   {', '.join(each)}")
    judge_ratio("CPU against pydantic-evals", ours, evals, 1)


def _http_round(folder: Path, server: Server, cases: int) -> tuple[float, float, float]:
    contest = _Contest(folder, server, cases)
    return (
        contest.regua(http_candidate(server)).cpu,
        contest.peer("bare_aiohttp", "bare aiohttp").cpu,
        contest.peer("with_pydantic_evals", "pydantic-evals").cpu,
    )


def latency(folder: Path, scale: float) -> None:
    """An http candidate that takes 200 ms to answer."""

    def one_round(number: int) -> list[float]:
        contest = _Contest(folder / str(number), server, cases)
        [result] = contest.regua(http_candidate(server)).printed["results"]
        # A run's id holds the moment at which it was planned. This span takes in grading too.
        planned = datetime.fromisoformat(result["run_id"].split("_")[1][:15])
        finished = datetime.fromisoformat(result["finished_at"]).replace(tzinfo=None)
        return [(finished - planned).total_seconds()]

    cases = scaled(CASES, scale)
    with serving(LATENCY) as server:
        [took] = medians(one_round)
    ideal = cases * LATENCY / AT_ONCE
    show("from planning the run to its results", f"{took:7.1f} s")
    show("cases × latency ÷ concurrency", f"{ideal:7.1f} s")
    judge_ratio("asking and grading against that", took, ideal, 1.15)


def memory(folder: Path, scale: float) -> None:
    """An http candidate on ten times the cases."""

    def peak(number: int, cases: int) -> float:
        contest = _Contest(folder / f"{number}-{cases}", server, scaled(cases, scale))
        return contest.regua(http_candidate(server)).megabytes

    with serving() as server:
        many, few = medians(lambda n: [peak(n, 10 * CASES), peak(n, CASES)])
    judge_ratio("peak memory", many, few, 2)
