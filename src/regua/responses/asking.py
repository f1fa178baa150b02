"""Asks a candidate for the answers that are missing, and keeps each as it arrives."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import anyio

from regua import clock
from regua.agents.users import SimulatedUser
from regua.candidates.base import CallError, Case, LiveCandidate
from regua.progress import Progress
from regua.responses.answers import answer_columns
from regua.responses.bills import Ledger
from regua.responses.board import StoppedError, open_board
from regua.responses.caller import Caller, Tab
from regua.responses.episodes import Stage
from regua.responses.journals import open_journal
from regua.responses.limits import Limiter, provider_of
from regua.responses.plan import Planned
from regua.responses.preflight import unpriced_warning
from regua.secrets import Scrubber
from regua.store.journal import Record
from regua.store.store import Store
from regua.store.tables.runs import ANSWERS
from regua.suite.model import Suite
from regua.values import storable

MAX_ERROR_CHARS = 1000
_REFUSAL = re.compile(r"HTTP [34]|the reply |usage|it gave no output")
_CLEANED_CHARS = 50 * MAX_ERROR_CHARS


@dataclass(frozen=True)
class Asking:
    """Asks one candidate or helper model for some trials. Its user holds the asking lock."""

    store: Store
    suite: Suite
    candidate: LiveCandidate
    keys: dict[str, Any]
    """What its answers are filed under."""
    usual_cost: float = 0.0
    as_episodes: bool = False
    shard: str | None = None

    def ask(
        self,
        trials: Iterator[Planned],
        total: int,
        label: str,
        progress: Progress,
        on_answer: Callable[[Record], None] = lambda _: None,
    ) -> str | None:
        """Returns why it stopped early, if it did. Either way, what it was told is committed."""

        def keep(record: Record) -> None:
            append(record)
            on_answer(record)

        keys = self.keys | {"provider": provider_of(self.candidate)}
        progress.start(label, total)
        try:
            with open_journal(self.store, self.suite.name, keys, self.shard) as append:
                if stopped := asyncio.run(
                    self._ask_all(trials, keep, Ledger(append), label, progress)
                ):
                    append({"stopped": stopped})
        finally:
            progress.finish()
        return stopped

    def _refused_today(self) -> set[str]:
        """The keys of the requests that a server turned down, or answered unreadably."""
        answers = self.store.select(
            ANSWERS, self.suite.name, provider=provider_of(self.candidate)
        ).where(lambda f: "has_errors" in f.keys and f.keys["until"] >= clock.today().isoformat())
        rows = answers.rows(["request_key", "error"])
        return {row["request_key"] for row in rows if _REFUSAL.match(row["error"] or "")}

    async def _ask_all(
        self,
        trials: Iterator[Planned],
        keep: Callable[[Record], None],
        ledger: Ledger,
        label: str,
        progress: Progress,
    ) -> str | None:
        suite, candidate, as_episodes = self.suite, self.candidate, self.as_episodes
        simulated = suite.user if as_episodes and isinstance(suite.user, SimulatedUser) else None
        scrubber = Scrubber(candidate.secrets() + (simulated.secrets() if simulated else []))
        board = open_board()
        # Preflight has warned of a candidate that could not report a cost.
        name = self.keys.get("candidate") or label
        unlimited = iter(unpriced_warning(suite, name) if candidate.may_report_cost else [])

        def cleaned(error: str) -> str:
            """A secret that was first cut, or partly redacted, would not be recognized."""
            scrubbed = scrubber.error(storable(error[:_CLEANED_CHARS]))
            return str(suite.redacted(scrubbed))[:MAX_ERROR_CHARS]

        async def connect(model: LiveCandidate, usual_cost: float) -> Caller:
            limiter = Limiter(board, self.store, suite, model, usual_cost)
            return Caller(model, await stack.enter_async_context(model.connect()), limiter, ledger)

        async def ask(trial: Planned) -> None:
            tab = Tab()
            record: Record
            try:
                if as_episodes:
                    answer = await stage.play(Case(**trial.request), tab)
                else:
                    answer = await caller.call(trial.request, tab)
                record = answer_columns(suite, answer, scrubber.answer)
            except (CallError, StoppedError) as error:
                record = {"error": cleaned(str(error))}
            except (TypeError, ValueError, RecursionError) as error:
                record = {"error": cleaned(f"its answer cannot be stored: {error}")}
            if tab.calls or as_episodes:
                record |= {"request_key": trial.key, "case_id": trial.case_id}
                keep(record | {"latency_ms": tab.latency_ms, "asked_at": clock.now()})
                progress.advance()

        def refused_last() -> Iterator[Planned]:
            """Else some cases that the server never takes would stop every rerun at its start."""
            refused, last = self._refused_today(), []
            for trial in trials:
                if trial.key in refused:
                    last.append(trial)
                else:
                    yield trial
            caller.expects_refusals = bool(last)
            yield from last

        async def work(is_first: bool) -> None:
            if not is_first:
                await caller.after_first_call()
            while not caller.stopped and (trial := next(queue, None)):
                await ask(trial)
                if caller.has_unpriced_calls and (note := next(unlimited, None)):
                    progress.note(note)

        async with AsyncExitStack() as stack:
            caller = await connect(candidate, self.usual_cost)
            user = await connect(simulated, 0.0) if simulated else None
            queue = refused_last()
            threads = anyio.CapacityLimiter(2 * candidate.concurrency)
            stage = Stage(suite, candidate, caller, user, threads)
            workers = [asyncio.create_task(work(n == 0)) for n in range(candidate.concurrency)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)
        return caller.stopped and scrubber.error(caller.stopped)
