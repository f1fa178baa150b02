"""pydantic-evals around the bare aiohttp call. It stores nothing, and Logfire is not installed."""

import work  # isort: skip

import asyncio

from aiohttp import ClientSession
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def main() -> int:
    async def ask(question: str) -> str:
        async with session.post(f"{work.URL}/ask", json={"q": question}) as reply:
            return (await reply.json())["text"]

    cases = [Case(inputs=row["input"], expected_output=row["expected"]) for row in work.rows()]
    dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
    async with ClientSession() as session:
        report = await dataset.evaluate(ask, max_concurrency=work.AT_ONCE, progress=False)
    return sum(case.assertions["EqualsExpected"].value for case in report.cases)


work.report("pydantic-evals", asyncio.run(main()))
