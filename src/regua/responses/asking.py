"""Asks a candidate for the answers that are missing, and keeps each as it arrives."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from typing import Any

import anyio

from regua import clock
from regua.agents.users import SimulatedUser
from regua.candidates.base import CallError, Case, LiveCandidate
from regua.progress import Progress
from regua.responses.answers import answer_columns
from regua.responses.budget import Meter, StoppedError
from regua.responses.caller import Caller, Tab
from regua.responses.episodes import Stage
from regua.responses.plan import Planned
from regua.secrets import Scrubber
from regua.suite.model import Suite
from regua.values import storable


async def ask_all(
    suite: Suite,
    candidate: LiveCandidate,
    trials: Iterator[Planned],
    meter: Meter,
    keep: Callable[[dict[str, Any]], None],
    progress: Progress,
    *,
    as_episodes: bool = False,
) -> str | None:
    """Returns why it stopped early, if it did."""
    simulated = suite.user if as_episodes and isinstance(suite.user, SimulatedUser) else None
    scrubber = Scrubber(candidate.secrets() + (simulated.secrets() if simulated else []))

    async def ask(trial: Planned) -> None:
        tab = Tab()
        record: dict[str, Any]
        try:
            if as_episodes:
                answer = await stage.play(Case(**trial.request), tab)
            else:
                answer = await caller.call(trial.request, tab)
            record = answer_columns(suite, answer, scrubber.answer)
        except (CallError, StoppedError) as error:
            record = {"error": scrubber.error(suite.redacted(storable(str(error))))}
        except (TypeError, ValueError, RecursionError) as error:
            record = {"error": f"its answer cannot be stored: {error}"}
        if tab.calls or as_episodes:
            record |= {"request_key": trial.key, "case_id": trial.case_id, "asked_at": clock.now()}
            record |= {name: getattr(tab, name) for name in tab.__slots__}
            keep(record)
            progress.advance()

    async def work(is_first: bool) -> None:
        if not is_first:
            await caller.after_first_call()
        while not caller.stopped and (trial := next(trials, None)):
            await ask(trial)

    async with AsyncExitStack() as stack:
        caller, user = (
            Caller(candidate, await stack.enter_async_context(candidate.connect()), meter),
            None,
        )
        if simulated:
            user = Caller(simulated, await stack.enter_async_context(simulated.connect()), meter)
        threads = anyio.CapacityLimiter(2 * candidate.concurrency)
        stage = Stage(suite, candidate, caller, user, keep, threads)
        workers = [asyncio.create_task(work(n == 0)) for n in range(candidate.concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
    return caller.stopped
